// Spends its time in C, which Go runs on another stack.
package main

// static int spin(void) { for (volatile int i = 0; i < 500000000; i++); return 0; }
import "C"

func main() {
	C.spin()
}
