"""Times every command, public function and HTTP route beside its peer. See docs/speed.md."""
