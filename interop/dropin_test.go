package interop

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-datastore"
	stock "github.com/ipfs/go-ds-flatfs"

	dropin "github.com/caslfs/flatfs/dropin"
)

const (
	stockPackage  = "github.com/ipfs/go-ds-flatfs"
	dropinPackage = "github.com/caslfs/flatfs/dropin"
)

func goList(t *testing.T, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	command.Stderr = t.Output()
	output, err := command.Output()
	must(t, err)
	return strings.TrimSpace(string(output))
}

// exportedAPI maps each exported name and method to its type, as the compiler sees it.
func exportedAPI(t *testing.T, path string) map[string]string {
	t.Helper()
	pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(goList(t, "-export", "-f", "{{.Export}}", path))
	}).Import(path)
	must(t, err)
	api := map[string]string{"package": pkg.Name()}
	var aliases []string
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			api[name] = "const " + describe(object.Type()) + " = " + object.Val().ExactString()
		case *types.Var:
			api[name] = "var " + describe(object.Type())
		case *types.Func:
			api[name] = describe(object.Type())
		case *types.TypeName:
			describeType(api, object)
			aliases = append(aliases, describe(types.Unalias(object.Type())), pkg.Name()+"."+name)
		}
	}
	for name, typ := range api { // a caller knows a type by the name that this package gives it
		api[name] = strings.NewReplacer(aliases...).Replace(typ)
	}
	return api
}

func describeType(api map[string]string, object *types.TypeName) {
	name, receiver := object.Name(), object.Type()
	switch underlying := receiver.Underlying().(type) {
	case *types.Struct:
		api[name], receiver = "struct", types.NewPointer(receiver)
		for field := range underlying.Fields() {
			if field.Exported() {
				api[name+"."+field.Name()] = describe(field.Type())
			}
		}
	case *types.Interface:
		api[name] = "interface"
	default:
		api[name] = "type " + describe(underlying)
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			api[name+"."+method.Obj().Name()] = describe(method.Type())
		}
	}
}

// describe leaves out the names of parameters, which no caller depends on.
func describe(typ types.Type) string {
	signature, ok := typ.(*types.Signature)
	if !ok {
		return types.TypeString(typ, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var parts []string
		for variable := range tuple.Variables() {
			parts = append(parts, describe(variable.Type()))
		}
		return "(" + strings.Join(parts, ", ") + ")"
	}
	text := "func" + list(signature.Params()) + list(signature.Results())
	if signature.Variadic() {
		text += " variadic"
	}
	return text
}

func TestDropinHasTheWholeAPI(t *testing.T) {
	t.Parallel()
	want, got := exportedAPI(t, stockPackage), exportedAPI(t, dropinPackage)
	for name, typ := range want {
		if got[name] != typ {
			t.Errorf("%s is %q, want %q", name, got[name], typ)
		}
		delete(got, name)
	}
	additions := []string{"Datastore.Check", "Datastore.Scrub", "Datastore.Store", "ShardIdV1.Len", "ShardIdV1.Short"}
	if extra := slices.Sorted(maps.Keys(got)); !slices.Equal(extra, additions) {
		t.Errorf("the drop-in adds %v, want %v", extra, additions)
	}

	defaults := []any{dropin.DiskUsageFile, dropin.DiskUsageFilesAverage, dropin.DiskUsageCalcTimeout, dropin.RetryDelay, dropin.RetryAttempts, dropin.IPFS_DEF_SHARD_STR}
	stockDefaults := []any{stock.DiskUsageFile, stock.DiskUsageFilesAverage, stock.DiskUsageCalcTimeout, stock.RetryDelay, stock.RetryAttempts, stock.IPFS_DEF_SHARD_STR}
	if !slices.Equal(defaults, stockDefaults) {
		t.Errorf("the defaults are %v, want %v", defaults, stockDefaults)
	}
}

func TestDropinLinksNothingHeavy(t *testing.T) {
	t.Parallel()
	for dependency := range strings.Lines(goList(t, "-deps", dropinPackage)) {
		for _, heavy := range []string{"ipfs/boxo", "ipfs/kubo", "ipld/", "minio-go", "spf13/"} {
			if strings.Contains(dependency, heavy) {
				t.Errorf("the drop-in imports %s", dependency)
			}
		}
	}
}

func TestDropinMovesAStockStore(t *testing.T) {
	t.Parallel()
	ctx, from, to, key := t.Context(), t.TempDir(), t.TempDir(), datastore.NewKey("KEY")
	old, err := stock.CreateOrOpen(from, stock.Prefix(5), false)
	must(t, err)
	must(t, old.Put(ctx, key, []byte("value")))
	must(t, old.Close())

	must(t, dropin.Create(to, dropin.IPFS_DEF_SHARD))
	must(t, dropin.Move(from, to, nil))
	must(t, os.Remove(from))

	moved, err := stock.CreateOrOpen(to, stock.IPFS_DEF_SHARD, false)
	must(t, err)
	defer moved.Close()
	if value, err := moved.Get(ctx, key); string(value) != "value" {
		t.Errorf("go-ds-flatfs reads %q, %v", value, err)
	}
}
