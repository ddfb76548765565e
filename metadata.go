package kn

import "maps"

// Metadata is what an ONNX file says about itself. What it leaves out is zero.
type Metadata struct {
	// Producer is the tool that wrote the file, such as "pytorch".
	Producer, ProducerVersion string
	// Domain and Version are the author's, for the model itself.
	Domain      string
	Version     int64
	Description string
	// Properties are the author's own keys and values, such as the names of a detector's classes.
	Properties map[string]string
}

// Metadata returns the zero value for a model that was not opened from a file.
func (m *Model) Metadata() Metadata {
	if m == nil {
		return Metadata{}
	}
	metadata := m.metadata
	metadata.Properties = maps.Clone(metadata.Properties)
	return metadata
}
