// Spends its time in a known call path, on two goroutines that preempt each other.
package main

import (
	"fmt"
	"runtime"
	"sort"
)

var sink int

//go:noinline
func sorts() {
	var numbers [64]int
	for i := range numbers {
		numbers[i] = (i*37 + sink) % 64
	}
	sort.Ints(numbers[:])
	sink = numbers[1]
}

//go:noinline
func works() {
	for {
		sorts()
	}
}

func main() {
	runtime.GOMAXPROCS(1)
	go works()
	fmt.Println("READY")
	works()
}
