// Command sark gives each Slack or API thread its own sandbox, and runs a coding agent in it.
package main

func main() {}
