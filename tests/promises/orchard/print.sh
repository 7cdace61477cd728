echo print >> effects
printf "%s\n" "${labels[@]}" > "$sheet"
