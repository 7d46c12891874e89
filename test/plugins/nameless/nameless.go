// Command nameless is a plugin that exports no New.
package main

func main() {}
