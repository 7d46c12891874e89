package sample

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"
)

// The shape of a generated model. Its weights take 14 MB.
const (
	modelWidth, modelLayers, modelHeads = 256, 4, 4
	// The special tokens come first, then one for each byte, and then the model's word.
	wordToken, vocabulary = 3 + 256, 3 + 256 + 1
	// ggufAlign is the format's default for the start of each tensor.
	ggufAlign = 32
)

// The format's numbers for the types of values.
const ggufUint32, ggufInt32, ggufFloat32, ggufString, ggufArray uint32 = 4, 5, 6, 8, 9

// A tensor is a matrix of float32, whose rows are all zero unless ones says otherwise.
type tensor struct {
	name          string
	columns, rows uint64
	ones          func(row uint64) bool
}

// WriteModel writes a model for llama.cpp that answers every prompt with one word, again and again. Its layers add nothing to
// a token's embedding, and only that word's logit is above zero.
func WriteModel(path, word string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	out, tensors := &gguf{Writer: bufio.NewWriter(file)}, modelTensors()
	out.head(word, tensors)
	for _, t := range tensors {
		out.align()
		zeros, ones := make([]float32, t.columns), make([]float32, t.columns)
		for i := range ones {
			ones[i] = 1
		}
		for row := range t.rows {
			if t.ones != nil && t.ones(row) {
				put(out, ones...)
			} else {
				put(out, zeros...)
			}
		}
	}
	return out.Flush()
}

func modelTensors() []tensor {
	all := func(uint64) bool { return true }
	tensors := []tensor{
		{"token_embd", modelWidth, vocabulary, all}, {"output_norm", modelWidth, 1, all},
		{"output", modelWidth, vocabulary, func(row uint64) bool { return row == wordToken }},
	}
	for layer := range modelLayers {
		for _, t := range []tensor{
			{"attn_norm", modelWidth, 1, all}, {"ffn_norm", modelWidth, 1, all},
			{"attn_q", modelWidth, modelWidth, nil}, {"attn_k", modelWidth, modelWidth, nil}, {"attn_v", modelWidth, modelWidth, nil},
			{"attn_output", modelWidth, modelWidth, nil}, {"ffn_down", 3 * modelWidth, modelWidth, nil},
			{"ffn_gate", modelWidth, 3 * modelWidth, nil}, {"ffn_up", modelWidth, 3 * modelWidth, nil},
		} {
			t.name = fmt.Sprint("blk.", layer, ".", t.name)
			tensors = append(tensors, t)
		}
	}
	return tensors
}

// A gguf writes version 3 of llama.cpp's format. Flush returns the first error.
type gguf struct {
	*bufio.Writer
	written int
}

func put[T uint32 | uint64 | int32 | float32 | byte](g *gguf, values ...T) {
	_ = binary.Write(g.Writer, binary.LittleEndian, values)
	g.written += binary.Size(values)
}

func (g *gguf) align() { put(g, make([]byte, (ggufAlign-g.written%ggufAlign)%ggufAlign)...) }

func (g *gguf) text(text string) {
	put(g, uint64(len(text)))
	n, _ := io.WriteString(g.Writer, text)
	g.written += n
}

func (g *gguf) key(name string, kinds ...uint32) {
	g.text(name)
	put(g, kinds...)
}

func (g *gguf) head(word string, tensors []tensor) {
	texts := [][2]string{
		{"general.architecture", "llama"}, {"tokenizer.ggml.model", "llama"},
		{"tokenizer.chat_template", "{% for message in messages %}{{ message.content }}{% endfor %}"},
	}
	numbers := map[string]uint32{
		"context_length": 512, "embedding_length": modelWidth, "block_count": modelLayers, "feed_forward_length": 3 * modelWidth,
		"attention.head_count": modelHeads,
	}
	const otherKeys = 3
	put(g, []byte("GGUF")...)
	put(g, uint32(3))
	put(g, uint64(len(tensors)), uint64(len(texts)+len(numbers)+otherKeys))
	for _, pair := range texts {
		g.key(pair[0], ggufString)
		g.text(pair[1])
	}
	for name, number := range numbers {
		g.key("llama."+name, ggufUint32, number)
	}
	g.key("llama.attention.layer_norm_rms_epsilon", ggufFloat32)
	put(g, float32(1e-5))
	g.tokens(word)
	var offset uint64
	for _, t := range tensors {
		g.key(t.name+".weight", 2)
		put(g, t.columns, t.rows)
		put(g, uint32(0)) // Its type is float32.
		put(g, offset)
		offset += 4 * t.columns * t.rows
	}
}

func (g *gguf) tokens(word string) {
	const normal, unknown, control, oneByte = 1, 2, 3, 6
	tokens, kinds := []string{"<unk>", "<s>", "</s>"}, []int32{unknown, control, control}
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, oneByte)
	}
	g.key("tokenizer.ggml.tokens", ggufArray, ggufString)
	put(g, uint64(vocabulary))
	for _, token := range append(tokens, "▁"+word) {
		g.text(token)
	}
	g.key("tokenizer.ggml.token_type", ggufArray, ggufInt32)
	put(g, uint64(vocabulary))
	put(g, append(kinds, normal)...)
}
