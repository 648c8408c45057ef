package release

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/counterfoil/counterfoil/"

func TestPromisedGoNames(t *testing.T) {
	var public []string
	for path := range strings.FieldsSeq(goList(t, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...")) {
		if !isInternal(path) {
			public = append(public, path)
		}
	}
	s := surface{seen: map[types.Object]bool{}}
	for _, p := range load(t, public...) {
		for _, name := range p.Scope().Names() {
			if token.IsExported(name) {
				s.add(p.Scope().Lookup(name))
			}
		}
	}
	Hold(t, "promised/go.txt", s.lines)
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// The core is what a newcomer to the library reads. Its top-level names must stay few.
func TestTheCoreIsSmall(t *testing.T) {
	const most = 150
	var names int
	for _, p := range load(t, module+"chain", module+"chain/reconcile", module+"receipt", module+"keys", module+"verify") {
		for _, name := range p.Scope().Names() {
			if token.IsExported(name) {
				names++
			}
		}
	}
	if t.Log(names, "names"); names > most || names == 0 {
		t.Errorf("the five core packages export %d names, and the limit is %d", names, most)
	}
}

// compiled returns an importer of packages, and of all that they import.
func compiled(t *testing.T, paths ...string) types.Importer {
	files := map[string]string{}
	for line := range strings.Lines(goList(t, append([]string{"-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
}

// load returns packages as the compiler sees them.
func load(t *testing.T, paths ...string) (packages []*types.Package) {
	from := compiled(t, paths...)
	for _, path := range paths {
		p, err := from.Import(path)
		must(t, err)
		packages = append(packages, p)
	}
	return packages
}

// A surface has a line for each thing that another module can depend on.
type surface struct {
	lines []string
	seen  map[types.Object]bool
}

func (s *surface) addf(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

func short(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) }

func (s *surface) add(o types.Object) {
	if s.seen[o] {
		return
	}
	s.seen[o] = true
	name := short(o.Pkg()) + "." + o.Name()
	switch o := o.(type) {
	case *types.Const:
		s.addf("%s const %s = %s", name, s.spell(o.Type()), o.Val().ExactString())
	case *types.Var:
		s.addf("%s var %s", name, s.spell(o.Type()))
	case *types.Func:
		s.addf("%s %s", name, s.spell(o.Type()))
	case *types.TypeName:
		if o.IsAlias() {
			s.addf("%s type = %s", name, s.spell(o.Type()))
		} else {
			s.addType(name, o.Type().(*types.Named))
		}
	}
}

func (s *surface) addType(name string, t *types.Named) {
	switch under := t.Underlying().(type) {
	case *types.Struct:
		s.addf("%s type%s struct", name, s.typeParams(t.TypeParams()))
		for i := range under.NumFields() {
			if f := under.Field(i); f.Exported() || f.Embedded() {
				embedded := map[bool]string{true: "embedded", false: "field"}[f.Embedded()]
				s.addf("%s", strings.TrimSpace(fmt.Sprintf("%s.%s %s %s %s", name, f.Name(), embedded, s.spell(f.Type()), jsonTag(under.Tag(i)))))
			}
		}
	case *types.Interface: // one line, since a new method breaks those who implement it
		var methods []string
		for m := range under.Methods() {
			methods = append(methods, m.Name()+" "+s.spell(m.Type()))
		}
		s.addf("%s type%s interface{%s}", name, s.typeParams(t.TypeParams()), strings.Join(methods, "; "))
	default:
		s.addf("%s type%s %s", name, s.typeParams(t.TypeParams()), s.spell(under))
	}
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if m.Obj().Exported() {
			onValue := types.NewMethodSet(t).Lookup(nil, m.Obj().Name()) != nil
			s.addf("%s.%s %s %s", name, m.Obj().Name(), map[bool]string{true: "method", false: "pointer method"}[onValue], s.spell(m.Type()))
		}
	}
}

func jsonTag(tag string) string {
	if value, ok := reflect.StructTag(tag).Lookup("json"); ok {
		return fmt.Sprintf("json:%q", value)
	}
	return ""
}

// spell writes a type without the names of parameters, which may change. A type of
// ours that shows through is promised too, even if it is internal or unexported.
func (s *surface) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if t.Obj().Pkg() == nil {
			return t.Obj().Name()
		}
		if strings.HasPrefix(t.Obj().Pkg().Path(), module) {
			s.add(t.Obj())
		}
		var args []string
		for arg := range t.TypeArgs().Types() {
			args = append(args, s.spell(arg))
		}
		return short(t.Obj().Pkg()) + "." + t.Obj().Name() + bracketed(args)
	case *types.Signature:
		params, results := s.tuple(t.Params()), s.tuple(t.Results())
		if last := len(params) - 1; t.Variadic() {
			params[last] = "..." + strings.TrimPrefix(params[last], "[]")
		}
		returned := strings.Join(results, ", ")
		if len(results) > 1 {
			returned = "(" + returned + ")"
		}
		return strings.TrimSpace(fmt.Sprintf("func%s(%s) %s", s.typeParams(t.TypeParams()), strings.Join(params, ", "), returned))
	case *types.Pointer:
		return "*" + s.spell(t.Elem())
	case *types.Slice:
		return "[]" + s.spell(t.Elem())
	case *types.Map:
		return "map[" + s.spell(t.Key()) + "]" + s.spell(t.Elem())
	default:
		return strings.ReplaceAll(types.TypeString(t, short), "interface{}", "any")
	}
}

func (s *surface) tuple(t *types.Tuple) (spelled []string) {
	for v := range t.Variables() {
		spelled = append(spelled, s.spell(v.Type()))
	}
	return spelled
}

func (s *surface) typeParams(list *types.TypeParamList) string {
	var spelled []string
	for p := range list.TypeParams() {
		spelled = append(spelled, p.Obj().Name()+" "+s.spell(p.Constraint()))
	}
	return bracketed(spelled)
}

func bracketed(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "[" + strings.Join(items, ", ") + "]"
}
