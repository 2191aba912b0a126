# Writes `files` into the C++ file `output`, as string literals, which compile far faster than arrays.
set(rows "")
foreach(file IN LISTS files)
  cmake_path(GET file FILENAME name)
  file(SIZE ${file} size)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" escaped "${hex}")
  string(APPEND rows "  {\"${name}\", {\"${escaped}\", ${size}}},\n")
endforeach()

file(WRITE ${output} "#include \"broker/protocols/http/console/embedded_files.h\"

std::span<const holler::http::EmbeddedFile> holler::http::embedded_files() {
  static constexpr EmbeddedFile kFiles[] = {
${rows}  };
  return kFiles;
}
")
