package recipe

import (
	"embed"
	"strings"

	"github.com/hutch/hutch/internal/strictjson"
)

// A stock recipe is NAME.json, and NAME.sh if it has commands.
//
//go:embed stock
var stock embed.FS

// Stock returns the embedded recipe of a name, or nil.
func Stock(name string) *Recipe {
	text, err := stock.ReadFile("stock/" + name + ".json")
	if err != nil {
		return nil
	}
	var r Recipe
	if problem := strictjson.Decode(text, &r); problem != nil {
		panic("stock recipe " + name + ": " + problem.Message)
	}
	if script, err := stock.ReadFile("stock/" + name + ".sh"); err == nil {
		r.Run = []string{string(script)}
	}
	return &r
}

// StockNames lists the embedded recipes.
func StockNames() (names []string) {
	files, _ := stock.ReadDir("stock")
	for _, file := range files {
		if name, isRecipe := strings.CutSuffix(file.Name(), ".json"); isRecipe {
			names = append(names, name)
		}
	}
	return names
}
