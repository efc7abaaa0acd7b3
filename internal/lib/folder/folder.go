// Package folder keeps state in the files of a folder that one process has to itself.
package folder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// Keep returns the value stored as JSON at path. If there is none, it stores what create returns,
// readable by the owner only.
func Keep[T any](path string, create func() (T, error)) (T, error) {
	var value T
	data, err := os.ReadFile(path)
	if err == nil {
		if err := json.Unmarshal(data, &value); err != nil {
			return value, fmt.Errorf("read %s: %w", path, err)
		}
		return value, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return value, err
	}
	value, err = create()
	if err != nil {
		return value, err
	}
	data, err = json.MarshalIndent(value, "", "  ")
	if err != nil {
		return value, fmt.Errorf("encode %s: %w", path, err)
	}
	return value, WritePrivate(path, data)
}

// WritePrivate writes a file with mode 0600. A reader sees all of it or none, and a power cut does not undo it.
func WritePrivate(path string, data []byte) error {
	dirPath := filepath.Dir(path)
	// renameio.WriteFile would keep the mode of the file that it replaces, even if others can read that.
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dirPath), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return fmt.Errorf("create %s: %w", path, err)
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(data); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return fmt.Errorf("replace %s: %w", path, err)
	}
	// The rename is durable only once the folder has been synced.
	dir, err := os.Open(dirPath)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Lock makes a folder if need be, and keeps other processes out of it until the result is closed.
func Lock(dir string) (io.Closer, error) {
	lock, err := LockFile(filepath.Join(dir, "lock"), 0o700, syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("another Headgate is using %s: stop it, or use another folder", dir)
	}
	if err != nil {
		return nil, err
	}
	return lock, nil
}

// LockFile takes an flock, which ends when the file is closed or the process dies.
func LockFile(path string, folderMode fs.FileMode, how int) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), folderMode); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
	}
	return file, nil
}
