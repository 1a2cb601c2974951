package integration

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// startRegistry starts Debian's docker-registry on loopback, and returns its address.
func (h *home) startRegistry(settings string) string {
	h.t.Helper()
	address := reservePort(h.t).String()
	config := h.write("registry.yml", fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %s/registry}}\nhttp: {addr: %q}\n%s\n", h.Work, address, settings))
	server := exec.Command(needProgram(h.t, "docker-registry"), "serve", config)
	server.Env = h.Env
	check(h.t, server.Start())
	h.t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	eventually(h.t, "the registry listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

func (h *home) push(reference string, flags ...string) {
	h.t.Helper()
	h.foreignArchive("source.tar")
	h.host("skopeo", append([]string{"--insecure-policy", "copy", "--dest-tls-verify=false", "oci-archive:source.tar", "docker://" + reference}, flags...)...)
}

func TestPullFromAnOpenRegistry(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	address := h.startRegistry("")
	h.push(address+"/team/tool:1", "--format", "v2s2")
	expectOutput(t, h.call("image", "pull", "-q", "tool", address+"/team/tool:2"), 125, "", "check the name and the tag")

	// The largest blob is the layer with the program.
	blob := strings.Fields(h.host("sh", "-c", "ls -S registry/docker/registry/v2/blobs/sha256/*/*/data"))[0]
	intact := mustRead(t, h.Work+"/"+blob)
	h.write(blob, intact[:4]+"time"+intact[8:]) // It still unpacks, so only the digest can tell.
	expectOutput(t, h.call("image", "pull", "-q", "tool", address+"/team/tool:1"), 125, "", "layer 1 of 2")
	expectOutput(t, h.call("image", "ls", "--json"), 0, "[]\n")

	h.write(blob, intact)
	h.must("image", "pull", "tool", address+"/team/tool:1")
	h.expectForeignImage("tool")
	h.must("image", "pull", address+"/team/tool:1")
	h.expectForeignImage(address + "/team/tool:1")

	table := fields{"version": 1, "languages": []fields{{"name": "python", "official": address + "/team/tool:1"}}}
	check(t, os.WriteFile(h.Dir+"/languages.json", []byte(shown(table)), 0o644))
	h.must("image", "pull", "python")
	h.expectForeignImage("python")
}

func TestPullFromARegistryWithAPassword(t *testing.T) {
	t.Parallel()
	h := newEmptyHome(t)
	const password = "made-up-password"
	accounts := h.write("accounts", h.host("htpasswd", "-Bbn", "tester", password))
	address := h.startRegistry(fmt.Sprintf("auth: {htpasswd: {realm: test, path: %s}}", accounts))
	h.push(address+"/tool:1", "--dest-creds", "tester:"+password)
	expectOutput(t, h.call("image", "pull", "-q", "tool", address+"/tool:1"), 125, "", "refused access", "login "+address)

	h.host("skopeo", "login", "--tls-verify=false", "--authfile", h.Base+"/user/.docker/config.json", "-u", "tester", "-p", password, address)
	h.must("image", "pull", "tool", address+"/tool:1")
	h.expectForeignImage("tool")
}
