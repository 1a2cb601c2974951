package main

import (
	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/images/languages"
	"github.com/hutch/hutch/internal/host"
)

func openImages() (*images.Store, error) {
	home, err := host.Home("")
	if err != nil {
		return nil, err
	}
	return images.Open(home)
}

func loadLanguages() (*languages.Table, error) {
	home, err := host.Home("")
	if err != nil {
		return nil, err
	}
	return languages.Load(home)
}
