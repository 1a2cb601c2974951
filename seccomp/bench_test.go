package seccomp

import "testing"

// BenchmarkLoadCached is what a cold run pays for its filter.
func BenchmarkLoadCached(b *testing.B) {
	for _, name := range Builtins() {
		b.Run(name, func(b *testing.B) {
			options := Options{CacheDir: b.TempDir()}
			var filter *Filter
			for b.Loop() {
				builtins.Clear()
				profile, err := Load(name, "")
				if err != nil {
					b.Fatal(err)
				}
				if filter, err = profile.Compile(options); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(filter.Program)/8), "instructions")
		})
	}
}
