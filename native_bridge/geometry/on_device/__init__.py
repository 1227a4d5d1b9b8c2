"""What all builds on the device share: see shaders/building/."""
