package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hutch/hutch/images"
	"github.com/hutch/hutch/images/languages"
)

func init() { register(newLanguagesCommand) }

// listedLanguage is a row of "hutch languages".
type listedLanguage struct {
	*languages.Language
	Cells     bool `json:"cells"`
	Installed bool `json:"installed"`
}

func newLanguagesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "languages",
		Short: "List the languages, and which have their image installed",
		Long: `List the languages, and which have their image installed.

To add a language or change one, write its row in $HUTCH_HOME/languages.json.
With --json this command prints each row in that form, with its commands.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			listed, err := listLanguages()
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(listed)
			}
			return printLanguages(listed)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the rows as JSON")
	return cmd
}

func listLanguages() ([]listedLanguage, error) {
	table, err := loadLanguages()
	if err != nil {
		return nil, err
	}
	store, err := openImages()
	if err != nil {
		return nil, err
	}
	var listed []listedLanguage
	for _, l := range table.All() {
		image, err := store.Acquire(l.Image)
		listed = append(listed, listedLanguage{Language: l, Cells: l.HasCells(), Installed: err == nil})
		if err == nil {
			err = image.Close()
		}
		if err != nil && !errors.Is(err, images.ErrMissing) {
			return nil, err
		}
	}
	return listed, nil
}

func printLanguages(listed []listedLanguage) error {
	answer := map[bool]string{true: "yes", false: "no"}
	rows := [][]string{{"LANGUAGE", "IMAGE", "INSTALLED", "CELLS", "EXTENSIONS", "ALIASES"}}
	complete := true
	for _, l := range listed {
		rows = append(rows, []string{
			l.Name, l.Image, answer[l.Installed], answer[l.Cells], strings.Join(l.Extensions, " "), strings.Join(l.Aliases, " "),
		})
		complete = complete && l.Installed
	}
	err := printTable(rows)
	if !complete {
		notify(`install an image with "hutch image build IMAGE" or "hutch image pull IMAGE"`)
	}
	return err
}
