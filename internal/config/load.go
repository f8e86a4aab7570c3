package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"
)

// FileName is the settings file in the data folder.
const FileName = "sark.env"

// Load reads the settings from environ (as os.Environ gives it), then envFile if that is not empty, then
// sark.env in the data folder. The first to name a setting decides it. Load does not Validate.
func Load(environ []string, envFile string) (Config, error) {
	values := map[string]string{}
	if envFile != "" {
		var err error
		if values, err = ReadFile(envFile); err != nil {
			return Config{}, err
		}
	}
	maps.Copy(values, env.ToMap(environ))

	dir, err := dataDir(values)
	if err != nil {
		return Config{}, err
	}
	path := filepath.Join(dir, FileName)
	merged, err := ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		merged = map[string]string{}
	} else if err != nil {
		return Config{}, err
	}
	if merged["SARK_DATA_DIR"] != "" && filepath.Clean(merged["SARK_DATA_DIR"]) != dir {
		return Config{}, fmt.Errorf("%s cannot move the data folder that it is in: "+
			"set SARK_DATA_DIR in the environment or with --env-file", path)
	}
	maps.Copy(merged, values)
	merged["SARK_DATA_DIR"] = dir
	return Parse(merged)
}

// Parse makes a Config from values by name, with defaults for those that are missing or blank. It reads
// no file, and not the environment.
func Parse(values map[string]string) (Config, error) {
	c := Config{given: map[string]string{}}
	for _, name := range Names() {
		if value := strings.TrimSpace(values[name]); value != "" {
			c.given[name] = value
		}
	}
	err := env.ParseWithOptions(&c, env.Options{Environment: maps.Clone(c.given), FuncMap: map[reflect.Type]env.ParserFunc{
		reflect.TypeFor[int]():           func(s string) (any, error) { return wholeNumber(s) },
		reflect.TypeFor[time.Duration](): seconds,
		reflect.TypeFor[float64]():       decimal,
	}})
	if all, ok := errors.AsType[env.AggregateError](err); ok {
		return Config{}, bySettingName(all.Errors)
	} else if err != nil {
		return Config{}, err
	}

	if c.BoxBackend == "" {
		c.BoxBackend = BackendDocker
		if c.BoxAPIKey != "" {
			c.BoxBackend = BackendBoat
		}
	}
	for _, u := range []*string{&c.PublicURL, &c.BoxBaseURL, &c.AnthropicBaseURL, &c.OpenAIBaseURL, &c.GitHubURL, &c.SlackAPIURL} {
		*u = strings.TrimRight(*u, "/")
	}
	c.SlackAPIURL += "/"
	for _, list := range []*[]string{&c.AllowedChannels, &c.AllowedUsers, &c.AllowedTeams} {
		*list = trimItems(*list)
	}
	return c, nil
}

// Names lists every setting.
func Names() []string {
	var names []string
	for field := range reflect.TypeFor[Config]().Fields() {
		if name := field.Tag.Get("env"); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// bySettingName restates the library's errors, which name Go fields.
func bySettingName(errs []error) error {
	for i, err := range errs {
		if bad, ok := errors.AsType[env.ParseError](err); ok {
			field, _ := reflect.TypeFor[Config]().FieldByName(bad.Name)
			errs[i] = fmt.Errorf("%s %w", field.Tag.Get("env"), bad.Err)
		}
	}
	return errors.Join(errs...)
}

func wholeNumber(s string) (int, error) {
	n, err := strconv.ParseInt(s, 10, 32)
	if errors.Is(err, strconv.ErrRange) {
		return 0, errors.New("is out of range")
	} else if err != nil {
		return 0, errors.New("must be a whole number, in digits alone")
	}
	return int(n), nil
}

func decimal(s string) (any, error) {
	n, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return nil, errors.New("must be a number, such as 2 or 0.5")
	}
	return n, nil
}

func seconds(s string) (any, error) {
	n, err := wholeNumber(s)
	return time.Duration(n) * time.Second, err
}

func trimItems(list []string) []string {
	var items []string
	for _, item := range list {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func dataDir(values map[string]string) (string, error) {
	dir, home := strings.TrimSpace(values["SARK_DATA_DIR"]), values["HOME"]
	switch {
	case dir != "":
	case os.Geteuid() == 0:
		dir = "/var/lib/sark"
	case filepath.IsAbs(values["XDG_DATA_HOME"]):
		dir = filepath.Join(values["XDG_DATA_HOME"], "sark")
	case runtime.GOOS == "darwin":
		dir = "~/Library/Application Support/sark"
	default:
		dir = "~/.local/share/sark"
	}
	// No shell has expanded a value that came from a file.
	for _, prefix := range []string{"~/", "$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(dir, prefix); ok {
			if !filepath.IsAbs(home) {
				return "", errors.New("HOME is not set, so SARK_DATA_DIR must be the full path of a folder for sark's data")
			}
			dir = filepath.Join(home, rest)
		}
	}
	return filepath.Abs(dir)
}
