package localstack

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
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
	if value, err = create(); err != nil {
		return value, err
	}
	if data, err = json.MarshalIndent(value, "", "  "); err != nil {
		return value, err
	}
	return value, WritePrivate(path, data)
}

// WritePrivate writes a file with mode 0600, such that a reader sees all of it or none.
func WritePrivate(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// lockFile takes an flock, which ends when the file is closed or the process dies.
func lockFile(path string, folderMode fs.FileMode, how int) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), folderMode); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
