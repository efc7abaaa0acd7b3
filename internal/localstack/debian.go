package localstack

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
)

// Debian's packages supply what conda-forge lacks. They cannot be pinned, because Debian withdraws a version when it
// publishes the next.

// privateApt begins a script. It defines apt, which is apt-get with package lists and downloads in the working folder,
// so that it needs no root and changes nothing on the machine.
const privateApt = `
mkdir -p .apt/lists/partial .apt/archives/partial
apt() {
	apt-get --quiet --yes -o Dir::State::lists="$PWD/.apt/lists" -o Dir::Cache="$PWD/.apt" -o Debug::NoLocking=true "$@"
}
apt update
`

// unpackDownloads follows the downloads. PostgreSQL's user must be able to read what is unpacked.
const unpackDownloads = `
for package in .apt/archives/*.deb; do dpkg-deb --extract "$package" .; done
rm -r .apt
chmod -R a+rX .
`

const downloadPackage = `apt download $PACKAGES && mv ./*.deb .apt/archives`

// downloadWithDependencies takes only those dependencies that the machine lacks.
const downloadWithDependencies = `apt install --download-only --reinstall --no-install-recommends $PACKAGES`

// writeChromiumLauncher writes a script that runs Chromium with the libraries and fonts that were unpacked beside it.
const writeChromiumLauncher = `
echo '<fontconfig><dir prefix="relative">usr/share/fonts</dir><cachedir prefix="xdg">fontconfig</cachedir>
<alias><family>sans-serif</family><prefer><family>DejaVu Sans</family></prefer></alias>
<alias><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer></alias></fontconfig>' > fonts.conf
cat > chromium <<'END'
#!/bin/sh
root=$(cd "$(dirname "$0")" && pwd)
for libraries in "$root"/lib/*-linux-gnu "$root"/usr/lib/*-linux-gnu "$root"/usr/lib/*-linux-gnu/pulseaudio; do
	export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
export FONTCONFIG_FILE="$root/fonts.conf"
exec "$root/usr/lib/chromium/chromium" "$@"
END
chmod +x chromium
`

// debian returns a folder of the cache that a script has filled with packages, of which the first names the folder.
func (in installer) debian(ctx context.Context, script string, packages ...string) (string, error) {
	name := packages[0]
	if _, err := exec.LookPath("apt-get"); err != nil {
		return "", fmt.Errorf("%s is missing: install it, since the tests can fetch it only on Debian", name)
	}
	return in.script(ctx, name, privateApt+script, "PACKAGES="+strings.Join(packages, " "))
}

// FindDebianPackage returns a folder in which one of Debian's packages is unpacked, without its dependencies.
func FindDebianPackage(ctx context.Context, progress io.Writer, name string) (string, error) {
	return installer{progress}.debian(ctx, downloadPackage+unpackDownloads, name)
}

// FindChromium returns the machine's Chromium or Chrome, or else Debian's Chromium, unpacked in the cache folder.
func FindChromium(ctx context.Context, progress io.Writer) (string, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	script := downloadWithDependencies + unpackDownloads + writeChromiumLauncher
	dir, err := installer{progress}.debian(ctx, script, "chromium", "chromium-common", "fonts-dejavu-core")
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "chromium"), nil
}
