# The part of a batch job that is the same for every step. It needs only bash 3.2 and sleep.
# The lines before it set pipec_folder, _notice, _words, _outputs, _captures, _timeout, _python, _secrets, _needed, _mark.

cd "$pipec_folder" || { echo "pipec: $HOSTNAME cannot see the job's folder" >&2; exit 125; }
pipec_note() { echo "$*" >>"$pipec_folder/exit"; }

# A second job for the same try, or one that was withdrawn, must not act.
if [[ ${1-} != step ]]; then
    set -C
    if ! { echo "$HOSTNAME" >claim; } 2>/dev/null; then
        [[ -e claim ]] && exit 0
        echo "pipec: $HOSTNAME cannot write in $pipec_folder" >&2
        exit 125
    fi
    set +C
    : >"$pipec_notice.started"
fi

# Enforces the timeout, if there is one.
pipec_limit() {
    sleep "$pipec_timeout" || return
    pipec_note timeout
    kill -TERM -- "-$pipec_step"
    sleep 1
    kill -KILL -- "-$pipec_step"
}

# Sums the memory of the step's processes, since the kernel keeps only the peak of the largest.
pipec_sample() {
    local pause=1 peak=0 sum group size
    while sleep $pause; do
        sum=0
        while read -r group size; do
            ((group != pipec_step)) || ((sum += size))
        done < <(ps -A -o pgid= -o rss=)
        ((sum <= peak)) || pipec_note peak $((peak = sum))
        ((pause == 10)) || ((pause += 1))
    done
}

# Runs the step as a process group, and ends what it leaves behind. This has a bash of its own, whose children are
# only the step's.
if [[ ${1-} == step ]]; then
    trap 'pipec_note signalled; kill -TERM -- "-$pipec_step"' TERM
    # Slurm wakes all of a job's processes before it ends them, and the step may exit before TERM gets here.
    trap 'pipec_note woken' CONT
    exec 3>&2 2>/dev/null
    set -m
    "${pipec_words[@]}" </dev/null 2>&3 3>&- &
    pipec_step=$!
    { [[ -z $pipec_timeout ]] || pipec_limit & pipec_sample; wait; } >/dev/null 3>&- &
    pipec_helpers=$!
    set +m
    while wait $pipec_step; pipec_status=$?; kill -0 $pipec_step; do :; done
    kill -KILL -- "-$pipec_step" "-$pipec_helpers"
    pipec_note status $pipec_status
    times >>exit
    # The peak of a process's children outlasts `exec`, and bash cannot read it.
    [[ -x $pipec_python ]] || pipec_python=$(type -P python3) || exit $pipec_status
    exec "$pipec_python" -ISc "
import resource, sys
print('peak %d' % resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit($pipec_status)" >>exit
fi

# The forms of the secrets come in the environment, so that no file holds them.
pipec_masks=() pipec_refused=() pipec_missing=
for pipec_name in ${!PIPEC_MASK_@}; do pipec_masks+=("${!pipec_name}"); done
for pipec_name in ${!PIPEC_REFUSE_@}; do pipec_refused+=("${!pipec_name}"); done
for pipec_name in "${pipec_needed[@]}"; do [[ ${!pipec_name+set} ]] || pipec_missing=$pipec_name; done
for pipec_name in "${pipec_secrets[@]}"; do
    [[ ${PIPEC_MASKED-} || -z ${!pipec_name-} ]] || pipec_missing=PIPEC_MASKED
done
unset PIPEC_MASKED ${!PIPEC_MASK_@} ${!PIPEC_REFUSE_@}

# Both filters stop at the mark, since a daemon may hold their pipes open for ever.
pipec_mask_log() {
    trap '' TERM
    local LC_ALL=C line mask length end=$'\n'
    while [[ $end ]] && IFS= read -r line; do
        [[ $line != *"$pipec_mark" ]] || line=${line%"$pipec_mark"} end=
        for mask in "${pipec_masks[@]}"; do line=${line//"$mask"/***}; done
        [[ $end ]] || for mask in "${pipec_masks[@]}"; do
            for ((length = ${#mask}; length >= 4; length--)); do
                [[ $line != *"${mask:0:length}" ]] || line=${line%"${mask:0:length}"}***
            done
        done
        printf %s "$line$end"
    done
}

pipec_mask_result() {
    trap '' TERM
    local LC_ALL=C text entry end='\0'
    while [[ $end ]] && IFS= read -r -d '' text; do
        [[ $text != *"$pipec_mark" ]] || text=${text%"$pipec_mark"} end=
        for entry in "${pipec_refused[@]}"; do
            [[ $text == *"${entry#*=}"* ]] || continue
            pipec_note secret "${entry%%=*}"
            text=${text//"${entry#*=}"/***}
        done
        printf "%s$end" "$text" || pipec_note unwritten
    done
}

pipec_run() { "$BASH" batch.sh step; }
pipec_run_marked() {
    trap : TERM
    pipec_run 4>&-
    local status=$?
    [[ -z $pipec_captures ]] || printf '%s\0' "$pipec_mark"
    echo "$pipec_mark" >&2
    return $status
}

trap : TERM
set -o pipefail
if [[ $pipec_missing ]]; then
    pipec_note missing "$pipec_missing"
    false
elif ((${#pipec_masks[@]} == 0)); then
    if [[ $pipec_captures ]]; then pipec_run >stdout; else pipec_run; fi
elif [[ $pipec_captures ]]; then
    { trap : TERM; pipec_run_marked 2>&4 | pipec_mask_result >stdout; } 4>&1 | pipec_mask_log
else
    pipec_run_marked 2>&1 | pipec_mask_log
fi
pipec_status=$?

for pipec_name in "${pipec_outputs[@]}"; do
    [[ ! -e $pipec_name || $pipec_name == *$'\n'* ]] || pipec_note made "$pipec_name"
done
pipec_note end
: >"$pipec_notice.ended"
exit $pipec_status
