# available WANTED HELD: whether an order can be met.
available() {
	[ "$1" -lt "$2" ]
}
