package bench

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

var (
	profiles = flag.String("profiles", "",
		"a folder, by its absolute path, for a CPU profile of the worker in the last round of each throughput benchmark")
	profileSeconds = flag.Int("profile-seconds", 5, "how long each profile lasts")
)

// serveProfiles returns the variables that the feed's next worker needs for the flag -profiles.
func (f *feed) serveProfiles() []string {
	if *profiles == "" {
		return nil
	}
	f.profileAddress = harness.FreeAddress()
	return []string{"HEADGATE_PROFILE_LISTEN=" + f.profileAddress}
}

// saveProfile profiles the next seconds, if the feed's process serves profiles.
func (f *feed) saveProfile(tb testing.TB) {
	if f.profileAddress == "" {
		return
	}
	tb.Helper()
	index := "http://" + f.profileAddress + "/debug/pprof/"
	f.process.AwaitAnswer(tb, index, http.StatusOK)
	status, profile := harness.Get(tb, fmt.Sprint(index, "profile?seconds=", *profileSeconds))
	if status != http.StatusOK {
		tb.Fatalf("the worker gave no profile: %d %s", status, profile)
	}
	name := strings.ReplaceAll(tb.Name(), "/", "-") + "-" + f.name + ".pprof"
	harness.Check(tb, os.MkdirAll(*profiles, 0o750))
	harness.Check(tb, os.WriteFile(filepath.Join(*profiles, name), []byte(profile), 0o600))
}
