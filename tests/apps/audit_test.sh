#!/usr/bin/env bash
# audit_test.sh IFM MAKE_IMAGES: an audit and its next command, with names that must stay text.
ifm=$1
# shellcheck source=tests/apps/checks.sh
source "$(dirname "$0")/checks.sh"
backbone=(--width 16 --depth 1 --size 28 --cache cache)

"$2" shapes --images 180 >/dev/null
mkdir set
classes=('=cmd|x' '<b>"a", '\''b' '-dash')
index=0
for source in shapes/*/; do
  mkdir "set/${classes[index]}"
  find "$source" -name '*.png' | sort | sed -n 1,40p | xargs cp -t "set/${classes[index]}" --
  index=$((index + 1))
done
files=(set/-dash/*)
mv "${files[0]}" 'set/-dash/<img src=x onerror=alert(1)>.png'
mv "${files[1]}" set/-dash/$'back\\slash.png'
mv "${files[2]}" set/-dash/$'not-utf8-\xff.png'
mv "${files[3]}" set/-dash/$'two\nlines,".png'

out="-my \$(touch ran) 'audit'"
exits_with 0 "$ifm" audit --data set --out="$out" "${backbone[@]}"
contains out "1. The "
contains out "; chance is 33%."
contains "./$out/report.html" '&#60;b&#62;&#34;a&#34;'
! grep -qE '<b>"a"|<img src=x' "./$out/report.html" || fail "a name became markup"
contains "./$out/groups.csv" ",\"'=cmd|x\","

# The printed command works as it is, on every image, and gives a run that knows the folders' classes.
command=$(tail -n 1 out)
PATH=$(dirname "$ifm"):$PATH exits_with 0 bash -c "$command"
[[ ! -e ran ]] || fail "a name was run"
contains err "96 training, 12 validation and 12 test images"
runs=("./$out"/against-*)
cp "./$out/groups.csv" before.csv
exits_with 0 "$ifm" audit --data set --out="$out" "${backbone[@]}" --run "${runs[0]}"
contains out "Its prediction changes on"
cmp before.csv "./$out/groups.csv"
[[ -e ${runs[0]}/result.json ]] || fail "a second audit removed the run"

refuses 1 "is not empty, and is not an audit" audit --data set --out shapes "${backbone[@]}"
refuses 1 "is not empty, and is not an audit" audit --data set --out "${runs[0]}" "${backbone[@]}"
refuses 1 "is not a folder" audit --data set --out before.csv/x "${backbone[@]}"
refuses 1 "nowhere" audit --data set --out new --run nowhere "${backbone[@]}"
refuses 2 "--data is required" audit --out new
rm -r set/-dash 'set/=cmd|x'
refuses 1 "has only the class" audit --data set --out new "${backbone[@]}"
[[ ! -e new ]] || fail "a refused audit left a folder"
