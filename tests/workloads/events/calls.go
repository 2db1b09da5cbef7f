// Prints READY. After a line of input, it syncs /dev/null 100 times.
package main

import (
	"bufio"
	"fmt"
	"os"
)

//go:noinline
func sync(file *os.File) {
	_ = file.Sync() // /dev/null can't be synced, but the call is made
}

//go:noinline
func save(file *os.File) {
	for i := 0; i < 100; i++ {
		sync(file)
	}
}

func main() {
	file, _ := os.Open(os.DevNull)
	fmt.Println("READY")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		save(file)
		fmt.Println("DONE")
	}
}
