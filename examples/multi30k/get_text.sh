#!/usr/bin/env bash
# Usage: get_text.sh [SOURCE]
#
# Get Multi30k's tokenised, lower-cased text, its picture lists, and the five captions of each training picture
# from its task 2. One of the five English captions is the training sentence.
# SOURCE is the address or folder of a copy of github.com/multi30k/dataset (default: the official one),
# or of a folder that holds tok/, image_splits/ and perhaps captions/.
source "$(dirname "$0")/common.sh"

"$python" "$here/get_text.py" "${1:-https://raw.githubusercontent.com/multi30k/dataset/master}" "$work"
