package release

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// printers names the command for which each function calls shell.JSON. "" stands for a packet
// or a receipt, which the specification and the conformance kit hold. counterfoil-verify
// prints with the very code of verify.
var printers = map[string]string{
	"announce":          "serve",
	"anchorCheckAction": "anchor check",
	"checkAction":       "check",
	"claimAction":       "claim",
	"delegate":          "mandate delegate",
	"issue":             "mandate issue",
	"listMandates":      "mandate list",
	"listRequests":      "approve",
	"listTokens":        "token list",
	"printAnchored":     "anchor",
	"proveAction":       "",
	"reconcileAction":   "reconcile",
	"recordAction":      "record",
	"runCosign":         "",
	"runVerify":         "verify",
	"showAction":        "show --envelope",
	"statusAction":      "status",
	"writeArray":        "list",
	"writePackets":      "",
	"writeStoryJSON":    "show",
}

// The members come from the types that are printed, so the list also has those that are seldom there.
func TestPromisedMembers(t *testing.T) {
	m := &members{T: t, from: compiled(t, "./cmd/..."), sources: map[string]*source{}}
	for _, path := range []string{"cmd/counterfoil", "internal/cli/auditor"} {
		s := m.source(module + path)
		s.eachCall(func(in *ast.FuncDecl, callee string, call *ast.CallExpr) {
			switch callee {
			case "shell.JSON":
				if command, known := printers[in.Name.Name]; !known {
					t.Errorf("%s prints JSON; name its command in printers", in.Name.Name)
				} else if command == "list" { // which prints its array an item at a time
					m.add("list $", types.NewSlice(s.TypeOf(call.Args[1])))
				} else if command != "" {
					m.add(command+" $", s.TypeOf(call.Args[1]))
				}
			case "(*auditor.result).add", "(*auditor.result).addFirst":
				m.addSection(s, call.Args[0], call.Args[1])
			case "(*auditor.list[T]).report":
				m.addSection(s, call.Args[1], call.Fun.(*ast.SelectorExpr).X)
			}
		})
	}
	Hold(t, "promised/members.txt", m.lines)
}

// members has a line for each place in a command's JSON, with what stands there.
type members struct {
	*testing.T
	from    types.Importer
	sources map[string]*source
	lines   []string
}

// addSection adds a member that one of verify's steps puts in the report.
func (m *members) addSection(s *source, name, value ast.Expr) {
	member := s.Types[name].Value
	if member == nil || constant.StringVal(member) == "" {
		return
	}
	path := "verify $." + constant.StringVal(member)
	literal, ok := value.(*ast.CompositeLit)
	if _, isMap := s.TypeOf(value).Underlying().(*types.Map); !ok || !isMap {
		m.add(path, s.TypeOf(value))
		return
	}
	m.lines = append(m.lines, path+" object")
	for _, element := range literal.Elts {
		pair := element.(*ast.KeyValueExpr)
		m.add(path+"."+constant.StringVal(s.Types[pair.Key].Value), s.TypeOf(pair.Value))
	}
}

func (m *members) add(path string, t types.Type) {
	is := func(kind string) { m.lines = append(m.lines, path+" "+kind) }
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	switch name := types.TypeString(types.Unalias(t), (*types.Package).Name); {
	case name == "receipt.Receipt":
		is("receipt")
		return
	case name == "json.RawMessage" || types.IsInterface(t):
		is("any")
		return
	case name == "[]byte" || method(t, "MarshalText") != nil:
		is("string")
		return
	case method(t, "MarshalJSON") != nil:
		m.addMarshaled(path, method(t, "MarshalJSON"))
		return
	}
	switch t := t.Underlying().(type) {
	case *types.Struct:
		is("object")
		m.addFields(path, t)
	case *types.Map:
		is("object")
		m.add(path+".*", t.Elem())
	case *types.Slice:
		is("array")
		m.add(path+"[]", t.Elem())
	case *types.Basic:
		is(map[types.BasicInfo]string{types.IsString: "string", types.IsBoolean: "boolean", 0: "number"}[t.Info()&(types.IsString|types.IsBoolean)])
	default:
		m.Errorf("%s: cannot tell the JSON of %s", path, t)
	}
}

func (m *members) addFields(path string, t *types.Struct) {
	for i := range t.NumFields() {
		field := t.Field(i)
		switch name, _, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ","); {
		case field.Embedded() && name == "":
			m.add(path, field.Type())
		case !field.Exported() || name == "-":
		case name == "":
			m.Errorf("%s: the field %s has no name in JSON", path, field.Name())
		default:
			m.add(path+"."+name, field.Type())
		}
	}
}

// addMarshaled adds what a type's own MarshalJSON passes on.
func (m *members) addMarshaled(path string, marshal *types.Func) {
	s, before := m.source(marshal.Pkg().Path()), len(m.lines)
	s.eachCall(func(in *ast.FuncDecl, callee string, call *ast.CallExpr) {
		if s.Defs[in.Name].(*types.Func).FullName() == marshal.FullName() && strings.HasSuffix(callee, ".Marshal") && !types.IsInterface(s.TypeOf(call.Args[0])) {
			m.add(path, s.TypeOf(call.Args[0]))
		}
	})
	if len(m.lines) == before {
		m.Errorf("%s: cannot tell what %s writes", path, marshal.FullName())
	}
}

func method(t types.Type, name string) *types.Func {
	found, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	f, _ := found.(*types.Func)
	return f
}

// A source is a package's code, with the type of each expression.
type source struct {
	types.Info
	files []*ast.File
}

func (m *members) source(path string) *source {
	if m.sources[path] != nil {
		return m.sources[path]
	}
	s := &source{Info: types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}}}
	positions := token.NewFileSet()
	for name := range strings.Lines(goList(m.T, "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, path)) {
		if name = strings.TrimSpace(name); name != "" {
			file, err := parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)
			must(m, err)
			s.files = append(s.files, file)
		}
	}
	_, err := (&types.Config{Importer: m.from}).Check(path, positions, s.files, &s.Info)
	must(m, err)
	m.sources[path] = s
	return s
}

// eachCall visits the calls of methods and of other packages' functions.
func (s *source) eachCall(visit func(in *ast.FuncDecl, callee string, call *ast.CallExpr)) {
	for _, file := range s.files {
		for _, declared := range file.Decls {
			in, ok := declared.(*ast.FuncDecl)
			if !ok {
				in = &ast.FuncDecl{Name: ast.NewIdent("a variable")}
			}
			for node := range ast.Preorder(declared) {
				if call, ok := node.(*ast.CallExpr); ok && s.callee(call) != "" && (in.Body != nil || s.callee(call) == "shell.JSON") {
					visit(in, s.callee(call), call)
				}
			}
		}
	}
}

func (s *source) callee(call *ast.CallExpr) string {
	if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
		if f, ok := s.Uses[selector.Sel].(*types.Func); ok && f.Pkg() != nil {
			return strings.Replace(f.Origin().FullName(), f.Pkg().Path(), f.Pkg().Name(), 1)
		}
	}
	return ""
}

// wantListed holds the list to what a program has really printed.
func wantListed(t *testing.T, promised []string, path string, value any) {
	t.Helper()
	listed := func(path string) bool {
		return slices.ContainsFunc(promised, func(line string) bool { return strings.HasPrefix(line, path+" ") })
	}
	kind := map[reflect.Kind]string{reflect.String: "string", reflect.Bool: "boolean", reflect.Float64: "number",
		reflect.Map: "object", reflect.Slice: "array"}[reflect.ValueOf(value).Kind()]
	switch {
	case value == nil && listed(path), slices.Contains(promised, path+" any"), slices.Contains(promised, path+" receipt"):
		return
	case !slices.Contains(promised, path+" "+kind):
		t.Errorf("members.txt lacks %s %s, which was printed", path, kind)
	}
	items, _ := value.([]any)
	for _, item := range items {
		wantListed(t, promised, path+"[]", item)
	}
	object, _ := value.(map[string]any)
	for name, member := range object {
		if listed(path + ".*") {
			name = "*"
		}
		wantListed(t, promised, path+"."+name, member)
	}
}
