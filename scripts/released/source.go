package main

import (
	"bytes"
	"context"
	"errors"
	"go/token"
	"go/types"
	"os"
	"path"
	"reflect"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const (
	module       = "github.com/hutch/hutch/"
	wirePackage  = "runtime/session/internal/wire"
	protocolKind = "protocol"
)

// documented are the packages that the docs name, and the one whose types they take.
var documented = []string{"runtime/sandbox", "runtime/session", "runtime/pool", "runtime/job", "rootfs/workspace"}

// source holds packages by their path in the module.
type source map[string]*types.Package

func loadSource(ctx context.Context, checkout string) (source, error) {
	patterns := []string{"./" + wirePackage}
	for _, name := range documented {
		patterns = append(patterns, "./"+name)
	}
	config := packages.Config{Context: ctx, Dir: checkout, Mode: packages.NeedName | packages.NeedTypes, BuildFlags: []string{"-trimpath", "-tags=osusergo,netgo"}}
	loaded, err := packages.Load(&config, patterns...)
	s := source{}
	for _, p := range loaded {
		s[strings.TrimPrefix(p.PkgPath, module)] = p.Types
		for _, problem := range p.Errors {
			err = errors.Join(err, problem)
		}
	}
	return s, err
}

func apiFile(name string) string { return recordDir + "/" + path.Base(name) + ".api" }

func (s source) saveAPI() (err error) {
	for _, name := range documented {
		var data bytes.Buffer
		err = errors.Join(err, gcexportdata.Write(&data, token.NewFileSet(), s[name]), os.WriteFile(apiFile(name), data.Bytes(), 0o644))
	}
	return err
}

func (s source) apiBreaks() (breaks []breakage, err error) {
	for _, name := range documented {
		data, err := os.ReadFile(apiFile(name))
		if err != nil {
			return nil, err
		}
		released, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), map[string]*types.Package{}, module+name)
		if err != nil {
			return nil, err
		}
		for _, change := range apidiff.Changes(released, s[name]).Changes {
			if subject, how, _ := strings.Cut(change.Message, ": "); !change.Compatible {
				subject, _, _ = strings.Cut(strings.NewReplacer("(*", "", ")", "").Replace(subject), ",")
				breaks = append(breaks, breakage{"go " + path.Base(name) + "." + subject, how})
			}
		}
	}
	return breaks, nil
}

// jsonNames lists the fields of a Job and a Result, and the fields and constants of the supervisor's protocol.
func (s source) jsonNames() []string {
	job, wire := s["runtime/job"].Scope(), s[wirePackage].Scope()
	names := append(fieldNames("job ", job.Lookup("Job").Type(), nil), fieldNames("result ", job.Lookup("Result").Type(), nil)...)
	for _, name := range wire.Names() {
		switch object := wire.Lookup(name).(type) {
		case *types.TypeName:
			if name == "Request" || name == "Reply" {
				names = append(names, fieldNames(protocolKind+" "+name+" ", object.Type(), []types.Type{job.Lookup("Job").Type(), job.Lookup("Result").Type()})...)
			}
		case *types.Const:
			if kind, isNamed := object.Type().(*types.Named); isNamed && kind.Obj().Pkg() == object.Pkg() {
				names = append(names, protocolKind+" "+kind.Obj().Name()+" "+object.Val().String())
			}
		}
	}
	return names
}

// fieldNames lists the dotted paths in a type's JSON. It does not enter the types in skip.
func fieldNames(prefix string, of types.Type, skip []types.Type) (names []string) {
	for _, skipped := range skip {
		if types.TypeString(of, nil) == types.TypeString(skipped, nil) {
			return nil
		}
	}
	switch shape := of.Underlying().(type) {
	case interface{ Elem() types.Type }:
		return fieldNames(prefix, shape.Elem(), skip)
	case *types.Struct:
		for i := range shape.NumFields() {
			name, _, _ := strings.Cut(reflect.StructTag(shape.Tag(i)).Get("json"), ",")
			if name == "" && shape.Field(i).Embedded() {
				names = append(names, fieldNames(prefix, shape.Field(i).Type(), append(skip, of))...)
			} else if name != "" && name != "-" {
				names = append(append(names, prefix+name), fieldNames(prefix+name+".", shape.Field(i).Type(), append(skip, of))...)
			}
		}
	}
	return names
}
