package s3

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-ini/ini"
)

const defaultProfile = "default"

// profile is one profile's settings, from both of the AWS files.
type profile map[string]string

// setting prefers a variable to the profile's own key.
func (p profile) setting(name, key string) string { return cmp.Or(variable(name), p[key]) }

// endpoint is the configured server of a service, or "" for Amazon's.
func (p profile) endpoint(service string) string {
	return cmp.Or(variable("AWS_ENDPOINT_URL_"+strings.ToUpper(service)), variable("AWS_ENDPOINT_URL"),
		p[service+".endpoint_url"], p["endpoint_url"])
}

type profiles struct {
	all     map[string]profile
	name    string
	current profile
}

func loadProfiles(name string) (profiles, error) {
	p := profiles{
		all:  map[string]profile{},
		name: cmp.Or(name, variable("AWS_PROFILE"), variable("AWS_DEFAULT_PROFILE"), defaultProfile),
	}
	config, err := readSections("AWS_CONFIG_FILE", "config")
	if err != nil {
		return p, err
	}
	keys, err := readSections("AWS_SHARED_CREDENTIALS_FILE", "credentials")
	if err != nil {
		return p, err
	}
	p.add(defaultProfile, config[defaultProfile])
	for title, settings := range config {
		if name, ok := strings.CutPrefix(title, "profile "); ok {
			p.add(strings.Trim(name, `"'`), settings)
		}
	}
	for name, settings := range keys {
		p.add(name, settings)
	}
	if p.current = p.all[p.name]; p.current == nil {
		return p, fmt.Errorf("%w: there is no AWS profile named %.80q", ErrCredentials, p.name)
	}
	maps.Copy(p.current, config["services "+p.current["services"]])
	return p, nil
}

func (p profiles) add(name string, settings profile) {
	if p.all[name] == nil {
		p.all[name] = profile{}
	}
	maps.Copy(p.all[name], settings)
}

// readSections reads one of the AWS files, which need not exist. A setting that
// is indented under "s3 =" gets the key "s3.setting".
func readSections(pathVariable, file string) (map[string]profile, error) {
	path := cmp.Or(variable(pathVariable), "~/.aws/"+file)
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, nil //nolint:nilerr // a service may have no home
		}
		path = filepath.Join(home, rest)
	}
	if _, err := os.Stat(path); err != nil {
		return nil, nil //nolint:nilerr // as for the AWS CLI; a service may be shut out of its home
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	parsed, err := ini.LoadSources(ini.LoadOptions{
		InsensitiveKeys: true, AllowNestedValues: true, SpaceBeforeInlineComment: true, IgnoreContinuation: true,
	}, text)
	if err != nil { // which quotes the line, and so perhaps a secret
		return nil, fmt.Errorf(`%s must be UTF-8 text in which each line is "[profile]" or "name = value"`, path)
	}
	sections := map[string]profile{}
	for _, section := range parsed.Sections() {
		settings := profile{}
		for _, key := range section.Keys() {
			settings[key.Name()] = key.Value()
			for _, line := range key.NestedValues() {
				name, value, _ := strings.Cut(line, "=")
				settings[key.Name()+"."+strings.TrimSpace(name)] = strings.TrimSpace(value)
			}
		}
		sections[strings.Join(strings.Fields(section.Name()), " ")] = settings
	}
	return sections, nil
}
