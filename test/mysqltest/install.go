package mysqltest

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spanfeed/spanfeed/test/tether"
)

// Flavor is one of the two servers.
type Flavor string

// The flavors.
const (
	MySQL   Flavor = "mysql"
	MariaDB Flavor = "mariadb"
)

// Flavors has both.
var Flavors = []Flavor{MySQL, MariaDB}

// installation is a flavor's programs, and a fresh data folder, which is quicker to copy than to make again.
type installation struct {
	flavor      Flavor
	prefix, dir string
	user        string
}

var installations = map[Flavor]func() (*installation, error){
	MySQL:   sync.OnceValues(func() (*installation, error) { return install(MySQL) }),
	MariaDB: sync.OnceValues(func() (*installation, error) { return install(MariaDB) }),
}

func install(flavor Flavor) (*installation, error) {
	variable := strings.ToUpper(string(flavor)) + "_PREFIX"
	in := &installation{flavor: flavor, prefix: os.Getenv(variable)}
	if in.prefix == "" {
		return nil, fmt.Errorf("%s is not set: run make test, or name the folder that has the server's bin", variable)
	}
	parent, err := tether.Dir()
	if err != nil {
		return nil, err
	}
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	in.dir, in.user = filepath.Join(parent, string(flavor)), me.Username
	if err := os.Mkdir(in.dir, 0o700); err != nil {
		return nil, err
	}
	return in, in.initialize(in.template())
}

func (in *installation) initialize(data string, options ...string) error {
	// A server that starts removes the temporary tables that it finds, so none may share their folder.
	if options = slices.Concat(in.options(data), []string{"--tmpdir=" + in.dir}, options); in.flavor == MySQL {
		return run(in.command("mysqld", append(options, "--initialize-insecure", "--skip-log-bin")...))
	}
	return run(in.command("mariadb-install-db", append(options, "--auth-root-authentication-method=normal", "--skip-test-db")...))
}

func (in *installation) template() string { return filepath.Join(in.dir, "template") }

// options are those that a data folder is made and run with. They keep it small, and its server quick to start.
func (in *installation) options(data string) []string {
	options := []string{"--no-defaults", "--basedir=" + in.prefix, "--datadir=" + data, "--user=" + in.user, "--innodb-doublewrite=OFF", "--innodb-use-native-aio=OFF"}
	if in.flavor == MySQL {
		return append(options, "--innodb-flush-method=nosync", "--innodb-redo-log-capacity=32M")
	}
	return append(options, "--innodb-log-file-size=32M")
}

var mariaDBNames = map[string]string{"mysqld": "mariadbd", "mysql": "mariadb", "mysqlbinlog": "mariadb-binlog"}

// command prepares a program, given its name in MySQL. It inherits no variable, so the developer's own servers are out of its reach.
func (in *installation) command(name string, args ...string) *exec.Cmd {
	if own := mariaDBNames[name]; in.flavor == MariaDB && own != "" {
		name = own
	}
	path := filepath.Join(in.prefix, "sbin", name)
	if _, err := os.Stat(path); err != nil {
		path = filepath.Join(in.prefix, "bin", name)
	}
	libraries, _ := filepath.Glob(filepath.Join(in.prefix, "lib", "*-linux-gnu"))
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Env = in.dir, []string{"PATH=" + os.Getenv("PATH"), "LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}
	return cmd
}

func copyFolder(from, to string) error { return run(exec.Command("cp", "-pR", from, to)) }

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
