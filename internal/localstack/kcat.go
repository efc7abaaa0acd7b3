package localstack

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
)

const condaKcat = "kafkacat=1.7.1"

// oldestLibrdkafka is the first whose SCRAM login Kafka 4 accepts. Several Linux distributions ship an older one.
var oldestLibrdkafka = []int{2, 6, 1}

var librdkafkaVersion = regexp.MustCompile(`librdkafka \d+\.\d+\.\d+`)

// FindKcat returns a kcat that can log in to Kafka 4: the machine's, or else one installed in the cache folder.
func FindKcat(ctx context.Context, progress io.Writer) (string, error) {
	if path, err := exec.LookPath("kcat"); err == nil && canLogIn(ctx, path) {
		return path, nil
	}
	bin, err := installer{progress}.conda(ctx, "kcat with librdkafka 2.6.1 or later", condaKcat)
	if err != nil {
		return "", err
	}
	return filepath.Join(bin, "kcat"), nil
}

func canLogIn(ctx context.Context, kcat string) bool {
	out, _ := exec.CommandContext(ctx, kcat, "-V").Output()
	version := make([]int, 3)
	_, _ = fmt.Sscanf(string(librdkafkaVersion.Find(out)), "librdkafka %d.%d.%d", &version[0], &version[1], &version[2])
	return slices.Compare(version, oldestLibrdkafka) >= 0
}
