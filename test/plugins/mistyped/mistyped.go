// Command mistyped is a plugin whose New has the wrong signature.
package main

// New is not what a host looks for.
func New(string) {}

func main() {}
