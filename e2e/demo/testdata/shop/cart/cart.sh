# total PRICE...: the sum of the prices.
total() {
	shift
	sum=0
	for price; do sum=$((sum + price)); done
	echo $sum
}
