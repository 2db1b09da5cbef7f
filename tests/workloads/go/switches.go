// Spends its time on the far side of each of the runtime's stack switches.
package main

/*
void enter_c(int depth);
void start_c_thread(void);
*/
import "C"

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"time"
)

var sink [][]byte

//go:noinline
func clock() {
	for i := 0; i < 100000; i++ {
		time.Now()
	}
}

//go:noinline
func allocate() {
	sink = nil
	for i := 0; i < 60; i++ {
		sink = append(sink, make([]byte, 100000))
	}
}

//go:noinline
func grow(depth int, then func()) byte {
	var room [200]byte
	room[depth%200] = 1
	if depth == 0 {
		then()
		return 0
	}
	return grow(depth-1, then) + room[depth/2%200]
}

// Profiles itself between two lines of input.
func profiled(path string) {
	file, _ := os.Create(path)
	go func() {
		input := bufio.NewScanner(os.Stdin)
		input.Scan()
		pprof.StartCPUProfile(file)
		input.Scan()
		pprof.StopCPUProfile()
		fmt.Println("WRITTEN")
	}()
	fmt.Println("READY")
	for {
		clock()
		allocate()
	}
}

func signalled() {
	signal.Notify(make(chan os.Signal), syscall.SIGUSR1)
	runtime.LockOSThread()
	fmt.Println("READY")
	for {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1)
	}
}

func growing() {
	fmt.Println("READY")
	for done := make(chan bool); ; <-done {
		go grow(400, func() { done <- true })
	}
}

// The stack moves under the calls of C that are in progress.
//
//export calledBack
func calledBack(depth C.int) {
	grow(40*int(depth), func() {})
	if depth > 1 {
		C.enter_c(depth - 1)
		return
	}
	addresses := make([]uintptr, 100)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(1, addresses)])
	var names []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		names = append(names, frame.Function)
	}
	fmt.Println("READY", strings.Join(names, " "))
	for {
		C.enter_c(0)
		clock()
	}
}

//go:noinline
func receives(channel chan int) { <-channel }

//go:noinline
func locks(mutex *sync.Mutex) { mutex.Lock() }

//go:noinline
func sleeps() { time.Sleep(time.Hour) }

// Prints every goroutine's traceback once they all wait.
func parked() {
	var mutex sync.Mutex
	mutex.Lock()
	for i := 0; i < 600; i++ {
		go receives(make(chan int))
	}
	go locks(&mutex)
	go grow(30, sleeps)
	text := make([]byte, 1<<22)
	for {
		all := string(text[:runtime.Stack(text, true)])
		if !strings.Contains(all, "[runnable") {
			fmt.Println(all + "READY")
			break
		}
		time.Sleep(time.Millisecond)
	}
	bufio.NewScanner(os.Stdin).Scan()
}

func main() {
	switch os.Args[1] {
	case "profiled":
		profiled(os.Args[2])
	case "signalled":
		signalled()
	case "growing":
		growing()
	case "deep":
		grow(600, func() {
			fmt.Println("READY")
			for {
				clock()
			}
		})
	case "cgo":
		C.enter_c(3)
	case "c-thread":
		C.start_c_thread()
		sleeps()
	case "parked":
		parked()
	}
}
