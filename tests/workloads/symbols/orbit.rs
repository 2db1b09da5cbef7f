mod physics {
    pub struct Body(pub u64);

    impl Body {
        #[inline(always)]
        fn pull(&self, other: u64) -> u64 {
            self.0.wrapping_mul(other) ^ (other >> 3)
        }

        #[inline(never)]
        pub fn advance(&self, steps: u64) -> u64 {
            (0..steps).fold(1, |sum, step| sum ^ self.pull(sum.wrapping_add(step)))
        }
    }
}

#[no_mangle]
#[inline(never)]
pub extern "C" fn orbit_unmangled(steps: u64) -> u64 {
    physics::Body(steps).advance(steps) + 1
}

fn main() {
    println!("{}", orbit_unmangled(std::env::args().count() as u64));
}
