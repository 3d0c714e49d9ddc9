package expr

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"sync"

	"gotensor/internal/core"
)

// Text is how C and Python pass an expression. Unlike a handle, it survives a fork, a pickle and torch.export.
//
//	text = function | {name "=" term ";"} term
//	term = function "(" term {"," term} ")" | x0 | x1 | ... | name | number | true | false | dtype

const (
	maxText    = 1 << 16 // many times what the longest program takes
	mostParsed = 1024
)

var parsed struct {
	sync.Mutex
	byText map[string]*Expression
}

// Parse reads an expression. It gives the same one for the same text, whose programs are then compiled already.
// It keeps no reference to the text.
func Parse(text string) *Expression {
	if len(text) > maxText {
		return Invalid(core.Errorf(core.ErrValue,
			"the text has more than %d bytes, and an expression at most %d steps", maxText, core.MaxSteps))
	}
	if e := Named(text); e != nil {
		return e
	}
	parsed.Lock()
	defer parsed.Unlock()
	e := parsed.byText[text]
	if e == nil {
		if parsed.byText == nil || len(parsed.byText) == mostParsed {
			parsed.byText = map[string]*Expression{}
		}
		text = strings.Clone(text)
		e = (&parser{text: text, rest: text, names: map[string]*Expression{}}).statements()
		parsed.byText[text] = e
	}
	return e
}

type parser struct {
	text, rest string
	names      map[string]*Expression
}

const spaces = " \t\r\n"

// accept steps over a mark if it comes next.
func (p *parser) accept(mark string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, spaces), mark)
	return found
}

func (p *parser) word() string {
	p.accept("")
	length := strings.IndexAny(p.rest, spaces+"(),;=")
	if length < 0 {
		length = len(p.rest)
	}
	word := p.rest[:length]
	p.rest = p.rest[length:]
	return word
}

func (p *parser) expected(what string) *Expression {
	return Invalid(core.Errorf(core.ErrValue, "expected %s at byte %d of the text", what, len(p.text)-len(p.rest)))
}

func (p *parser) statements() *Expression {
	for {
		word := p.word()
		if !p.accept("=") {
			e := p.term(word, 0)
			switch p.accept(""); {
			case e.err == nil && p.rest != "":
				return p.expected("the end")
			case e.dtype != 0:
				return p.expected("a value, not a dtype,")
			}
			return e
		}
		e := p.term(p.word(), 0)
		if e.err != nil {
			return e
		}
		if !p.accept(";") {
			return p.expected(`";"`)
		}
		p.names[word] = e
	}
}

func (p *parser) term(word string, depth int) *Expression {
	switch {
	case word == "":
		return p.expected("a name or a number")
	case depth > maxDepth:
		return Invalid(errTooManySteps)
	case !p.accept("("):
		return p.leaf(word)
	}
	var operands []*Expression
	for more := true; more; more = p.accept(",") {
		operand := p.term(p.word(), depth+1)
		if operand.err != nil {
			return operand
		}
		operands = append(operands, operand)
	}
	if !p.accept(")") {
		return p.expected(`"," or ")"`)
	}
	return Call(word, operands...)
}

// numberWords has the NaNs of C and Python. That of strconv has another payload, and no sign.
var numberWords = map[string]Number{
	"true": Bool(true), "false": Bool(false),
	"nan": Float(math.Float64frombits(0x7ff8 << 48)), "-nan": Float(math.Float64frombits(0xfff8 << 48)),
}

func (p *parser) leaf(word string) *Expression {
	if e := p.names[word]; e != nil {
		return e
	}
	if position, err := strconv.ParseUint(word[1:], 10, 31); word[0] == 'x' && err == nil {
		return Argument(int(position))
	}
	if number, known := numberWords[word]; known {
		return Constant(number)
	}
	for _, dtype := range core.NumericTypes {
		if word == dtype.String() {
			return Type(dtype)
		}
	}
	if whole, ok := new(big.Int).SetString(word, 10); ok {
		switch nearest, _ := whole.Float64(); {
		case whole.IsInt64():
			return Constant(Int(whole.Int64()))
		case whole.IsUint64():
			return Constant(Int(whole.Uint64()))
		default:
			return Constant(Huge(nearest))
		}
	}
	if number, err := strconv.ParseFloat(word, 64); err == nil {
		return Constant(Float(number))
	}
	return Invalid(core.Errorf(core.ErrValue, "%q is not an argument, a number, a dtype, a call or an earlier name", word))
}
