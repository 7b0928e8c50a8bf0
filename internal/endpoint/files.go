package endpoint

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/folder/layout"
	"github.com/spanfeed/spanfeed/internal/sink"
	"github.com/spanfeed/spanfeed/internal/sink/files"
	"github.com/spanfeed/spanfeed/internal/storage"
	"github.com/spanfeed/spanfeed/internal/storage/s3"
)

// mostSpooled files wait in TMPDIR behind the one that is being published, and are sent ahead meanwhile.
const mostSpooled = 3

var (
	sinkOptions = []string{"format", "compression", "types"}
	// pathOptions tells options from a question mark in a folder's name.
	pathOptions = regexp.MustCompile(`\?(\w+=[^/\\?]*)$`)
	// laterOption finds one that a second question mark has left in the value of another.
	laterOption = regexp.MustCompile(`\?[\w-]+=`)
)

func filesConfig(s sink.FileSettings, options url.Values) (files.Config, error) {
	cfg := files.Config{
		FileSize: int64(s.FileSize), CSVSafe: s.CSVSafe, Types: layout.Types(options.Get("types")), Adviser: new(files.Adviser),
		Format:      cmp.Or(layout.Format(options.Get("format")), s.Format, layout.Messages),
		Compression: cmp.Or(layout.Compression(options.Get("compression")), s.Compression, layout.Uncompressed),
	}
	switch {
	case strings.EqualFold(string(cfg.Format), "iceberg"):
		return cfg, fault.Usage.Errorf("Iceberg is a kind of sink, and not a format of files").Advise(lakeForms)
	case cfg.Format == layout.Debezium:
		return cfg, fault.Usage.Errorf("Debezium's format is for Kafka and standard output, and not for files").Advise("Give the folder or the bucket a format of its own, as in ?format=ndjson.")
	case cfg.Format != layout.Messages && !cfg.Format.Tabular():
		return cfg, fault.Usage.Errorf("%.40q is not a format", cfg.Format).Advise("The formats are ndjson, csv and parquet.")
	case cfg.Types != "" && cfg.Types != layout.Analytic:
		return cfg, fault.Usage.Errorf("%.40q is not a choice of types", cfg.Types).Advise("Write ?types=analytic, or leave the option out for the default types.")
	case cfg.Types != "" && cfg.Format != layout.Parquet:
		return cfg, fault.Usage.Errorf("?types= is for Parquet, and the format is %s", cfg.Format).Advise("Write ?format=parquet&types=analytic.")
	}
	return cfg, checkCompression(cfg.Compression)
}

func checkCompression(c layout.Compression) error {
	if !slices.Contains([]layout.Compression{layout.Uncompressed, layout.Gzip, layout.Zstd}, c) {
		return fault.Usage.Errorf("%.40q is not a compression", c).Advise("The compressions are none, gzip and zstd.")
	}
	return nil
}

// markerIn returns the file that a feed's folder at a path would have.
func markerIn(location string) string {
	return filepath.Join(pathOptions.ReplaceAllString(location, ""), layout.MarkerName)
}

var folders = &sinkKind{parse: folderSink, fileFlags: true}

func folderSink(location string, with sinkContext) (sink.Target, error) {
	if err := refuseDatabase("--into", location, markerIn(location), sinkForms); err != nil {
		return sink.Target{}, err
	}
	if err := refuseLake(location); err != nil {
		return sink.Target{}, err
	}
	at, err := parsePlace(location, sinkOptions...)
	if err != nil {
		return sink.Target{}, err
	}
	cfg, err := filesConfig(with.FileSettings, at.options)
	if err != nil {
		return sink.Target{}, err
	}
	s := sink.Target{Address: at.store.String(), Bulky: cfg.Format == layout.Parquet, Exclusive: true, Remove: at.remove}
	if _, remote := at.store.(*s3.Bucket); remote {
		if with.FileSize > s3.LargestFile {
			return sink.Target{}, fault.Usage.Errorf("--file-size is %v, too large for a bucket", with.FileSize).Advise("Give %v at most.", s3.LargestFile)
		}
		if endpoint := at.options.Get("endpoint"); endpoint != "" {
			s.Address += "?endpoint=" + strings.TrimSuffix(endpoint, "/")
		}
		s.Bulky, cfg.MostSealed = true, mostSpooled
	} else if s.Stored = s.Address; len(at.options) > 0 {
		s.Stored += "?" + at.options.Encode()
	}
	var warning sync.Once
	s.Open = func(ctx context.Context, opts sink.Options) (sink.Sink, error) {
		if !opts.Resumed {
			warning.Do(func() { warnOfMistakenFolder(opts.Log, location) })
		}
		return files.New(ctx, at.store, cfg, opts)
	}
	return s, nil
}

// place is a folder or a bucket, and the options in its location.
type place struct {
	store   storage.Store
	options url.Values
}

func parsePlace(location string, known ...string) (place, error) {
	dir, query := location, ""
	switch schemeOf(location) {
	case "s3":
		bucket, options, err := parseBucket(location, known...)
		return place{bucket, options}, err
	case "file":
		parsed, err := url.Parse(location)
		if err != nil {
			return place{}, fault.Usage.Errorf("%w", err).Advise("Write it as file:///path/to/folder, or give the path itself.")
		}
		if dir, query = parsed.Path, parsed.RawQuery; parsed.Host != "localhost" {
			dir = parsed.Host + parsed.Path
		}
	default:
		if match := pathOptions.FindStringSubmatch(location); match != nil {
			dir, query = strings.TrimSuffix(location, match[0]), match[1]
		}
	}
	options, err := parseFileOptions(query, known)
	if err != nil {
		return place{}, err
	}
	if dir == "" {
		return place{}, fault.Usage.Errorf("the folder's name is empty").Advise("Name a folder, or . for this one.")
	}
	dir, err = filepath.Abs(dir)
	return place{storage.Local(dir), options}, err
}

// parseBucket quotes nothing of a URL that is wrong, for it may hold a key.
func parseBucket(location string, known ...string) (*s3.Bucket, url.Values, error) {
	parsed, err := url.Parse(location)
	if err != nil || parsed.User != nil || parsed.Port() != "" || parsed.Fragment != "" {
		return nil, nil, fault.Usage.Errorf("the URL of a bucket is wrong").
			Advise("Write it as s3://bucket/prefix, with any other server than AWS as ?endpoint=https://host:port.\n" + credentialForms)
	}
	options, err := parseFileOptions(parsed.RawQuery, slices.Concat(known, []string{"endpoint", "region"}))
	if err != nil {
		return nil, nil, err
	}
	bucket, err := s3.New(s3.Config{Bucket: parsed.Host, Prefix: parsed.Path, Endpoint: options.Get("endpoint"), Region: options.Get("region")})
	return bucket, options, err
}

const credentialForms = "Credentials come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, from ~/.aws/credentials, or from the machine's role."

func parseFileOptions(query string, known []string) (url.Values, error) {
	list := "The options are " + strings.Join(known, ", ") + "."
	options, err := url.ParseQuery(query)
	if err != nil {
		return nil, fault.Usage.Errorf("the options after ? are not written as name=value&name=value").Advise("%s", list)
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		switch lower := strings.ToLower(name); {
		case slices.Contains(known, name) && (len(options[name]) > 1 || options.Get(name) == ""):
			return nil, fault.Usage.Errorf("the option %s needs one value", name)
		case slices.Contains(known, name) && laterOption.MatchString(options.Get(name)):
			return nil, fault.Usage.Errorf("the option %s has a second ? after it", name).Advise("Write ? before the first option, and & between the others.")
		case slices.Contains(known, name):
		case slices.Contains(known, "token") && (strings.Contains(lower, "token") || strings.Contains(lower, "client")):
			return nil, fault.Usage.Errorf("there is no option %.40q", name).Advise("A catalog takes token=, or OAuth's client id and secret as credential=id:secret.")
		case strings.Contains(lower, "key") || strings.Contains(lower, "secret") || strings.Contains(lower, "token"):
			return nil, fault.Usage.Errorf("there is no option %.40q", name).Advise(credentialForms)
		case fault.Nearest(name, known) != "":
			return nil, fault.Usage.Errorf("there is no option %.40q", name).Advise("Did you mean %q?", fault.Nearest(name, known))
		default:
			return nil, fault.Usage.Errorf("there is no option %.40q", name).Advise("%s", list)
		}
	}
	return options, nil
}
