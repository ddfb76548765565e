package onnxpb

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// ItemsIn returns the encoded tensors in a SequenceProto or an OptionalProto, or in a sequence within the latter.
func ItemsIn(message []byte, isNested bool) (items [][]byte, err error) {
	// Both messages number their fields alike.
	const name, kind, tensors, sequences = 1, 2, 3, 5
	for len(message) > 0 {
		number, wire, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil, fmt.Errorf("not a valid sequence or optional: %w", protowire.ParseError(length))
		}
		_, _, tag := protowire.ConsumeTag(message)
		contents, _ := protowire.ConsumeBytes(message[tag:length])
		switch message = message[length:]; {
		case number == name && wire == protowire.BytesType, number == kind && wire == protowire.VarintType:
		case number == tensors && wire == protowire.BytesType && !isNested:
			items = append(items, contents)
		case number == sequences && wire == protowire.BytesType && isNested:
			if items, err = ItemsIn(contents, false); err != nil {
				return nil, err
			}
		default:
			return nil, errors.New("not a sequence or an optional of the kind that the model states")
		}
	}
	return items, nil
}
