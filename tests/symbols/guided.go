// For profile-guided builds: mix is too long to be inlined, unless a profile says that it is hot.
package main

import "time"

var sink uint64

func mix(x uint64) uint64 {
	for i := 0; i < 200; i++ {
		x ^= x<<13 + x>>3*5 + x>>9*7 + x>>11*9
		x ^= x>>7 + x<<2*3 + x<<5*11 + x<<6*13
		x ^= x<<17 + x>>4*15 + x>>8*17 + x>>12*19
		x ^= x>>19 + x<<1*21 + x<<10*23 + x<<14*25
	}
	return x
}

func wrapper(x uint64) uint64 {
	return mix(x) + 1 // hot
}

func main() {
	sink = mix(1) // cold
	for start := time.Now(); time.Since(start) < time.Second; {
		for i := 0; i < 1000; i++ {
			sink = wrapper(sink) // outer
		}
	}
}
