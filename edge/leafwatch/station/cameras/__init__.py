"""Where photos come from: a folder, a Raspberry Pi camera, a USB camera or a simulation."""
