# Writes the header `output`, with a struct for each method in the XML file `spec`.
# wire.h reads and writes any of them through its visit().
function(attribute variable name tag)
  set(value "")
  if(tag MATCHES " ${name} *= *\"([^\"]*)\"")
    string(REPLACE "-" "_" value "${CMAKE_MATCH_1}")
  endif()
  set(${variable} "${value}" PARENT_SCOPE)
endfunction()

function(camel_case variable name)
  string(REPLACE "_" ";" words "${name}")
  set(result "")
  foreach(word IN LISTS words)
    string(REGEX MATCH "^(.)(.*)" word "${word}")
    string(TOUPPER "${CMAKE_MATCH_1}" initial)
    string(APPEND result "${initial}${CMAKE_MATCH_2}")
  endforeach()
  set(${variable} "${result}" PARENT_SCOPE)
endfunction()

set(type_bit bool)
set(type_octet std::uint8_t)
set(type_short std::uint16_t)
set(type_long std::uint32_t)
set(type_longlong std::uint64_t)
foreach(text IN ITEMS shortstr longstr table)
  set(type_${text} std::string_view)
endforeach()

file(READ ${spec} xml)
string(REGEX MATCHALL "<(domain|class|method|field|/method)[^>]*>" tags "${xml}")
set(structs "")
foreach(tag IN LISTS tags)
  attribute(name name "${tag}")
  attribute(index index "${tag}")
  attribute(type type "${tag}")
  if(tag MATCHES "^<domain")
    set(domain_${name} ${type})
  elseif(tag MATCHES "^<class")
    set(class ${name})
    set(class_index ${index})
  elseif(tag MATCHES "^<method")
    camel_case(struct ${class}_${name})
    set(id "${class_index}, ${index}")
    set(members "")
    set(visits "")
  elseif(tag MATCHES "^<field")
    attribute(domain domain "${tag}")
    if(domain)
      set(type ${domain_${domain}})
    endif()
    string(APPEND members "  ${type_${type}} ${name}{};\n")
    string(APPEND visits "    visitor.${type}_field(self.${name});\n")
  else()
    string(APPEND structs "struct ${struct} {
  static constexpr MethodId kId = make_method_id(${id});
${members}  static void visit([[maybe_unused]] auto& self, [[maybe_unused]] auto& visitor) {
${visits}  }
};

")
  endif()
endforeach()

file(WRITE ${output} "#pragma once

#include \"broker/protocols/amqp/wire.h\"

namespace holler::amqp {

${structs}}  // namespace holler::amqp
")
