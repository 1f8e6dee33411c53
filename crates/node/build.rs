//! Tells the linker that Node supplies some symbols, and must never unload the addon.

fn main() {
    napi_build::setup();
}
