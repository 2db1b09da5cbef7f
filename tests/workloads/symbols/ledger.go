// Inlined calls, two deep, in a method.
package main

import "os"

type ledger struct{ sum int }

func mix(value int) int { return value*31 ^ value>>3 }

func (l *ledger) add(value int) { l.sum += mix(value + l.sum) }

//go:noinline
func (l *ledger) fill(count int) {
	for i := 0; i < count; i++ {
		l.add(i)
	}
}

func main() {
	var l ledger
	l.fill(len(os.Args))
	println(l.sum)
}
