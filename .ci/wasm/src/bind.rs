//! `bind MODULE FOLDER` writes a module's JavaScript bindings for Node. It does what the `wasm-bindgen`
//! command would, with far fewer crates to build, and in the version that the lock file gives the module.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, module, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: bind MODULE FOLDER".into());
    };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    Ok(bindgen.input_path(module).nodejs(true)?.generate(folder)?)
}
