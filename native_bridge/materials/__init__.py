"""Node trees as bytecode, and their images."""
