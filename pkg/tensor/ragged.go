package tensor

// Ragged is items of different lengths, such as tokenized documents, laid end to end. Item i is the rows of Values
// from Offsets[i] up to Offsets[i+1]. Offsets is 1-D, holds integers that never decrease, and has one entry more than
// there are items. In a result they are int64, and start at 0.
type Ragged struct {
	Values, Offsets *Tensor
}

// Release releases both tensors.
func (r Ragged) Release() {
	r.Values.Release()
	r.Offsets.Release()
}
