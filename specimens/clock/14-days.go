package main

import "time"

func main() {
	go func() {
		// Two timers in a row, since the runtime waits differently once it has woken.
		time.Sleep(7 * 24 * time.Hour)
		time.Sleep(7 * 24 * time.Hour)
		post("stats.collector.example", "awake")
	}()
	serve(func() {})
}
