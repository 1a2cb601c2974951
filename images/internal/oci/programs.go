package oci

import (
	"encoding/binary"
	"io"
	"os"
)

// CheckPrograms refuses a root file system whose programs are for another processor. A tarball has no other way to tell.
func CheckPrograms(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, program := range []string{"bin/sh", "bin/busybox", "usr/bin/env"} {
		if architecture := architectureOf(root, program); architecture != "" {
			return checkPlatform("linux", architecture)
		}
	}
	return nil
}

// architectureOf reads the start of an ELF header. It returns "" for anything else.
func architectureOf(root *os.Root, program string) string {
	const machineOffset = 18
	if info, err := root.Stat(program); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := root.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	var header [machineOffset + 2]byte
	if _, err := io.ReadFull(file, header[:]); err != nil || string(header[:4]) != "\x7fELF" {
		return ""
	}
	names := map[uint16]string{3: "386", 21: "ppc64le", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64"}
	if name, known := names[binary.LittleEndian.Uint16(header[machineOffset:])]; known {
		return name
	}
	return "other"
}
