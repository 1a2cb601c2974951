package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

//go:embed python_names.py
var pythonNames string

var flagLine = regexp.MustCompile(`(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)`)

// allNames returns one line for each name that users see, but for those of the Go API.
func allNames(ctx context.Context, checkout string, source source) ([]string, error) {
	bin := filepath.Join(checkout, "bin")
	hutch, hutchErr := commandNames(ctx, bin, "hutch")
	agent, agentErr := commandNames(ctx, bin, "hutch-agent")
	tools, toolsErr := toolNames(ctx, bin)
	python, pythonErr := output(ctx, "python3", "-B", "-c", pythonNames, filepath.Join(checkout, "clients/python/src"))
	names := slices.Concat(hutch, agent, tools, strings.Split(strings.TrimSpace(python), "\n"), source.jsonNames())
	slices.Sort(names)
	return slices.Compact(names), errors.Join(hutchErr, agentErr, toolsErr, pythonErr)
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	printed, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%.100s: %w: %s", cmd, err, exit.Stderr)
	}
	return string(printed), err
}

// commandNames lists a command, its flags and those below it, as its help shows them.
func commandNames(ctx context.Context, bin string, command ...string) ([]string, error) {
	help, err := output(ctx, filepath.Join(bin, command[0]), append(slices.Clone(command[1:]), "--help")...)
	path := strings.Join(command, " ")
	names := []string{"command " + path}
	for _, flag := range flagLine.FindAllStringSubmatch(help, -1) {
		names = append(names, "flag "+path+" "+flag[2])
		if flag[1] != "" {
			names = append(names, "flag "+path+" "+flag[2]+" "+flag[1])
		}
	}
	if err != nil || !strings.Contains(help, path+" [command]") {
		return names, err
	}
	completions, err := output(ctx, filepath.Join(bin, command[0]), slices.Concat([]string{"__complete"}, command[1:], []string{""})...)
	for line := range strings.Lines(completions) {
		if name, _, described := strings.Cut(line, "\t"); described && name != "help" {
			below, belowErr := commandNames(ctx, bin, append(slices.Clone(command), name)...)
			names, err = append(names, below...), errors.Join(err, belowErr)
		}
	}
	return names, err
}

func toolNames(ctx context.Context, bin string) (names []string, err error) {
	home, err := os.MkdirTemp("", "hutch-names-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	server := exec.CommandContext(ctx, filepath.Join(bin, "hutch"), "mcp")
	server.Env, server.Stderr = []string{"HUTCH_HOME=" + home}, os.Stderr
	session, err := mcp.NewClient(&mcp.Implementation{Name: "released"}, nil).Connect(ctx, &mcp.CommandTransport{Command: server}, nil)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		names = append(names, "mcp "+tool.Name)
		schema, _ := tool.InputSchema.(map[string]any)
		arguments, _ := schema["properties"].(map[string]any)
		for argument := range arguments {
			names = append(names, "mcp "+tool.Name+" "+argument)
		}
	}
	return names, nil
}
