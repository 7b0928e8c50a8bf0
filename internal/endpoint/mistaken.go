package endpoint

import (
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spanfeed/spanfeed/internal/fault"
)

// libpqKeyword finds a keyword of a PostgreSQL connection string, as in "host=db password=…".
var libpqKeyword = regexp.MustCompile(`(?i)^\s*(?:\w+\s*=.*[\s;])?(?:host|hostaddr|port|dbname|user|password|passfile|service|sslmode)\s*=`)

// databaseNames are what other tools take before a colon for a kind of database or of sink.
var databaseNames = []string{
	"bigquery", "cassandra", "clickhouse", "cockroachdb", "databricks", "db2", "delta", "duckdb", "ducklake", "elasticsearch", "etcd", "http", "https",
	"iceberg", "jdbc", "kafka", "libsql", "mariadb", "md", "mongo", "mongodb", "motherduck", "mssql", "mysql", "odbc", "opensearch", "oracle", "pg", "pgsql",
	"postgres", "postgresql", "redis", "redshift", "s3", "snowflake", "sqlite", "sqlite3", "sqlserver", "trino",
}

// refuseDatabase refuses to make a folder of a flag's value that was meant for a
// database. It quotes none of that, for it may hold a password. If the path that
// is given as proof exists, the folder is one already, whatever its name.
func refuseDatabase(flag, location, proof, forms string) error {
	scheme, _, hasColon := strings.Cut(strings.ToLower(location), ":")
	// A driver may follow the name, as in "postgresql+psycopg".
	scheme, _, _ = strings.Cut(scheme, "+")
	var mistake *fault.Error
	switch {
	case schemeOf(location) != "":
		return nil
	case libpqKeyword.MatchString(location):
		mistake = fault.Usage.Errorf("%s is a connection string of keywords, which it does not take", flag)
	case hasColon && slices.Contains(databaseNames, scheme):
		mistake = fault.Usage.Errorf("%s begins with %q, which it does not take", flag, scheme+":")
	default:
		return nil
	}
	if _, err := os.Stat(proof); err == nil {
		return nil
	}
	return mistake.Advise("%s\nIf it is the name of a folder, put ./ before it.", forms)
}

// warnOfMistakenFolder tells whoever has left out or misspelt the prefix of another kind of sink that they get a folder.
func warnOfMistakenFolder(log *slog.Logger, location string) {
	meant := ""
	if slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, strings.ToLower(filepath.Ext(location))) {
		meant = "sqlite:" + location
	}
	prefix, rest, hasColon := strings.Cut(location, ":")
	for _, kind := range []string{"search", "sqlite", "iceberg"} {
		if hasColon && fault.WithinTwoEdits(strings.ToLower(prefix), kind) {
			meant = kind + ":" + rest
		}
	}
	if meant != "" && schemeOf(location) == "" {
		log.Warn("this sink is a folder of messages, though it is named like another kind", "into", location, "fix", "if that is a slip, write --into "+fault.ShellWord(meant))
	}
}

// meantForServer reports whether a source that is no URL begins as other tools write a server, as in "jdbc:mysql://…".
func meantForServer(location string) bool {
	scheme, _, hasColon := strings.Cut(strings.ToLower(location), ":")
	return hasColon && !strings.HasPrefix(scheme, "sqlite") && slices.Contains(databaseNames, scheme)
}
