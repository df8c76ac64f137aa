//! The variables of Environment Modules and Lmod.

/// How their names start.
const STARTS: [&str; 8] = [
    "BASH_FUNC__module",
    "BASH_FUNC_ml%",
    "BASH_FUNC_ml(",
    "BASH_FUNC_module",
    "LMOD_",
    "MODULEPATH",
    "MODULESHOME",
    "MODULES_",
];

/// Whether `module` needs this variable to work, as a login on a node would have set it.
///
/// The record of what is loaded is not among them. A job lacks most of what those modules set, and
/// its `module load` would do nothing if it took them for loaded.
pub fn is_of_the_module_system(name: &[u8]) -> bool {
    STARTS.iter().any(|start| name.starts_with(start.as_bytes()))
}
