package tensor

import (
	"slices"
	"sync"
)

// Scope releases many tensors at once: the results of calls that were given [In], and whatever was passed to
// [Scope.Own] or [Scope.Add]. Releasing one of them earlier is harmless. The zero value is an empty scope.
// It is safe for concurrent use, and must not be copied.
type Scope struct {
	mutex   sync.Mutex
	tensors []*Tensor
}

// In gives a call's results to a scope. Every call that takes options takes it. The tensor that [Out] or [InPlace]
// names stays with its owner.
func In(scope *Scope) Option { return Option{kind: scopeOption, value: scope} }

// Own gives the scope the result of a call that takes no options, and passes it and the error on:
//
//	x, err := scope.Own(tensor.FromSlice(scores, rows, 10))
func (s *Scope) Own(t *Tensor, err error) (*Tensor, error) {
	s.Add(t)
	return t, err
}

// Add gives tensors to the scope. It skips nil ones.
func (s *Scope) Add(tensors ...*Tensor) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, t := range tensors {
		if t != nil {
			s.tensors = append(s.tensors, t)
		}
	}
}

// Disown takes a tensor out of the scope and returns it, so that it can outlive the scope. The caller then releases it.
func (s *Scope) Disown(t *Tensor) *Tensor {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.tensors = slices.DeleteFunc(s.tensors, func(owned *Tensor) bool { return owned == t })
	return t
}

// Release releases the scope's tensors, the newest first. The scope is then empty, and can be used again.
func (s *Scope) Release() {
	for t := s.pop(); t != nil; t = s.pop() {
		t.Release() // with no lock held, since a Memory.Release may use the scope
	}
}

func (s *Scope) pop() (newest *Tensor) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if last := len(s.tensors) - 1; last >= 0 {
		newest, s.tensors[last] = s.tensors[last], nil
		s.tensors = s.tensors[:last]
	}
	return newest
}

// ownedAsAsked does the work of [In] for a call that gives a view, and so runs no operation.
func ownedAsAsked(view *Tensor, options []Option) *Tensor {
	var asked settings
	for i := range options {
		asked.apply(&options[i])
	}
	if asked.scope != nil {
		asked.scope.Add(view)
	}
	return view
}
