//! Waits for each step before MPI gets its buffers.

use advect::{Band, STEPS};

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let mut band = Band::new(&world);
    for _ in 0..STEPS {
        band.exchange(&world);
        band.launch();
        band.wait();
    }
    band.report(&world);
}
