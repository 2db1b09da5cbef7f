// Writes the files "cpu" and "heap", Go's own profiles of it, into the folder that is named.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte

func create(name string) *os.File {
	file, err := os.Create(os.Args[1] + "/" + name)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	pprof.StartCPUProfile(create("cpu"))
	var used syscall.Rusage
	for round := 0; used.Utime.Nano() < 200e6; round++ {
		block := make([]byte, 1<<20)
		for i := range block {
			block[i] = byte(i * round)
		}
		kept = append(kept[:round%8], block)
		syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	}
	pprof.StopCPUProfile()
	runtime.GC()
	pprof.WriteHeapProfile(create("heap"))
}
