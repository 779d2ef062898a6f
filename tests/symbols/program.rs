// Spends about half a second in a method.
mod shapes {
    pub struct Grid(pub u64);

    #[inline(always)]
    fn step(total: &mut u64) {
        unsafe { std::ptr::write_volatile(total, std::ptr::read_volatile(total) + 1) }
    }

    impl Grid {
        #[inline(never)]
        pub fn fill(&mut self) {
            while self.0 < 500_000_000 {
                step(&mut self.0);
            }
        }
    }
}

extern "C" {
    // Microseconds of CPU time.
    fn clock() -> i64;
}

fn main() {
    let start = unsafe { clock() };
    shapes::Grid(std::env::args().count() as u64).fill();
    println!("time hot {}", (unsafe { clock() } - start) * 1000);
}
