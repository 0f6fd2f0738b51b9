// Package helper stands for a module that the program depends on.
package helper

//go:noinline
func Shuffled(count int) []int {
	numbers := make([]int, count)
	for round := 0; round < 20; round++ {
		for i := range numbers {
			numbers[i] = (numbers[i] + i*7919) % (count - round)
		}
	}
	return numbers
}
