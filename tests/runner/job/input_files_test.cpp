#include "runner/input/input_files.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <random>

#include "runner/input/text_numbers.hpp"
#include "tests/runner/job/job_files.hpp"

namespace haarvest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using NumberFile = JobFiles;

std::string get_parse_error(const std::string& text, Layout layout) {
  try {
    parse_numbers(text, layout);
  } catch (const InvalidInput& error) {
    return error.what();
  }
  return "accepted";
}

TEST_F(NumberFile, ParsesOneColumnOrRow) {
  for (const char* text : {"3\n0.5\n1e-2\n", "\uFEFF3\r\n.5\r\n\r\n+1E-02", "3 0.5\t 0.01", "3, 0.5, 0.01,\n",
                           "3;0.5;0.01", "3,\t0.5,\t0.01", "3,\n0.5,\n0.01\n", "\"3\"\r0.5\r0.01\r",
                           "# a, b\n% c\n   3.0e+00 # largest\n0.5\n0.01\n", "sigma\n3\n0.5\n0.01",
                           "σ1\n3\n0.5\n0.01", ",0\n0,3\n1,0.5\n2,0.01\n", ",sigma\n0,3\n1,0.5\n2,0.01\n",
                           "sigma,3,0.5,0.01", "3;0,5;0,01", "\"3\"\n\"0,5\"\n\"0,01\"\n"}) {
    write_file("values.txt", text);
    const Array numbers = read_input(directory, "values.txt", Layout::numbers, 3);
    EXPECT_THAT(numbers.values, ElementsAre(3, 0.5, 0.01)) << text;
    EXPECT_THAT(numbers.shape, ElementsAre(3));
  }
}

TEST_F(NumberFile, AcceptsIntegersAndZeros) {
  EXPECT_THAT(parse_numbers("4,3,2,1", Layout::numbers).values, ElementsAre(4, 3, 2, 1));
  EXPECT_THAT(parse_numbers("10, 10, 0, 0", Layout::numbers).values, ElementsAre(10, 10, 0, 0));
  EXPECT_THAT(parse_numbers("0\n0\n0.5", Layout::numbers).values, ElementsAre(0, 0, 0.5));
  EXPECT_THAT(parse_numbers("0.0\n0.5", Layout::numbers).values, ElementsAre(0, 0.5));
  EXPECT_THAT(parse_numbers("0,1\n1,0", Layout::matrices).values, ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(parse_numbers("True,False\nFALSE,TRUE", Layout::matrices).values, ElementsAre(1, 0, 0, 1));
}

TEST_F(NumberFile, ErrorsNameTheInvalidInput) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1,5\n2,5\n", "values.txt: line 2: expected one column or one row"},
      {"1 0.9\n2 0.8\n", "line 2: expected one column or one row"},
      {"1,5 2,5", "line 1: \"5 2\""},
      {"0\n0.9\n0.5\n", "line 1: \"0\" may be a header"},
      {"0,1,2\n0.9,0.5,0.1\n", "one column or one row"},
      {"0,50, 0,58", "may be decimal commas"},
      {"1,5, 2,5", "may be decimal commas"},
      {"1,50,0,58", "may be decimal commas"},
      {"1,05,1,5", "may be decimal commas"},
      {"1,500;2,250", "may mark decimals or thousands"},
      {"1,5;2.5", "may mark decimals or thousands"},
      {"1\nnan\n", "line 2: \"nan\""},
      {"NA\n1\n", "line 1: \"NA\""},
      {"\u22120.5\n1\n", "line 1: "},
      {"\uFF13.5\n1\n", "line 1: "},
      {"#DIV/0!\n1\n", "line 1: \"#DIV/0!\""},
      {"50%, 20%", "line 1: \"50%\""},
      {"1\n2\ntotal\n", "line 3: \"total\""},
      {"1+2j\n2\n", "complex"},
      {"# nothing\n", "holds no numbers"},
      {std::string("1\0\n\0", 4), "UTF-8"},
      {"1\n-2\n", "`singular_values`"},
  };
  for (const auto& [text, expected_message] : cases) {
    write_file("values.txt", text);
    EXPECT_THAT(get_error_message(basic_job, {"matrix=haar", "singular_values=values.txt"}),
                HasSubstr(expected_message))
        << text;
  }
}

const std::vector<std::string> matrix_spellings = {
    "0.5 -1 2\n3 40 0.25\n",
    "0.5,-1,2\r\n3,40,0.25\r\n,,\r\n",
    "Channels of the hall, east wing\n\nuser 1,user 2,user 3\n0.5,-1,2\n3,40,0.25\n",
    "sep=;\na;b;c\n0,5;-1;2\n3;40;0,25\n",
    "0,5\t-1\t2\n3\t40\t2,5E-01\n",
    "\"0,5\",-1,2\n3,40,\"0,25\"\n",
    ",0,1,2\n0,0.5,-1,2\n1,3,40,0.25\n",
    "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",0.5,-1,2\n\"2\",3,40,0.25\n",
    "antenna\ta\tb\tc\nrx 1\t0.5\t-1\t2\nrx 2\t3\t40\t0.25\n",
    "a,b,c\n0,0.5,-1,2\n1,3,40,0.25\n",
    "0,1,2\n0,0.5,-1,2\n1,3,40,0.25\n",
    "\"V1\" \"V2\" \"V3\"\n\"10\" 0.5 -1 2\n\"20\" 3 40 0.25\n",
    "Unnamed: 0,a,b,c\n7,0.5,-1,2\n9,3,40,0.25\n",
    "Channel matrix\n0.5 -1 2\n3 40 0.25\n",
    "a,b,c\nV,-,mV\n0.5,-1,2\n3,40,0.25\n",
    "i j k\n0.5 -1 2\n3 40 0.25\n",
    "I1,I2,I3\n---,---,---\n0.5,-1,2\n3,40,0.25\n",
    ",,,\n,0.5,-1,2,\n,3,40,0.25,\n",
    "# Created by Octave\n# name: H\n# type: matrix\n# rows: 2\n# columns: 3\n 0.5 -1 2\n 3 40 0.25\n",
};

TEST(MatrixText, ParsesSpreadsheetAndProgramFormats) {
  for (const std::string& text : matrix_spellings) {
    const Array matrix = parse_numbers(text, Layout::matrices);
    EXPECT_THAT(matrix.shape, ElementsAre(2, 3)) << text;
    EXPECT_THAT(matrix.values, ElementsAre(0.5, -1, 2, 3, 40, 0.25)) << text;
  }
}

TEST(MatrixText, ParsesComplexEntries) {
  for (const char* text :
       {" (1e+00-2e-01j)  (3+0j)\n(0+1j) (-4-1j)", "1-0.2i,3\n1i,-4 - 1i", "1-0,2i;3\n+i;-4-i"}) {
    EXPECT_THAT(parse_numbers(text, Layout::matrices).values, ElementsAre(1, -0.2, 3, 0, 0, 1, -4, -1))
        << text;
  }
}

TEST(MatrixText, JoinsComplexPartsAcrossSpaces) {
  for (const char* text : {" 1.0e+00 -2.0e-01j 3.0e+00 +0.0e+00j\n 0.0e+00 +1.0e+00j -4.0e+00 -1.0e+00j",
                           "1.0 - 0.2i  3.0 + 0.0i\n0.0 + 1.0i  -4.0 - 1.0i", "1 + -0.2j 3\n1j -4 + -1j"}) {
    EXPECT_THAT(parse_numbers(text, Layout::matrices).values, ElementsAre(1, -0.2, 3, 0, 0, 1, -4, -1))
        << text;
  }
}

TEST(MatrixText, ImaginaryUnitIsNotALabel) {
  for (const char* text : {"i,-i\n1,2\n", "j -j\n1 2\n", "+i;-i\n1;2\n", "i,j\ni,-i\n1,2\n"})
    EXPECT_THAT(parse_numbers(text, Layout::matrices).values, ElementsAre(0, 1, 0, -1, 1, 0, 2, 0)) << text;
  EXPECT_THAT(parse_numbers("i,5\ni,7\n", Layout::matrices).values, ElementsAre(0, 1, 5, 0, 0, 1, 7, 0));
}

TEST(MatrixText, InvalidFirstRowIsNotATitle) {
  for (const char* row : {"O.5,l.2,O.7", "pi,-pi,sqrt(2)", "j0.5,j*2,j1.5", "-,?,-"})
    EXPECT_THAT(get_parse_error(row + std::string("\n4,5,6\n"), Layout::matrices), HasSubstr("line 1"))
        << row;
  for (const char* row : {"O.5 l.2 3", "NA NA NA", "x y 0.5", "x 1+2j 3j"})
    EXPECT_THAT(get_parse_error(row + std::string("\n4 5 6\n"), Layout::matrices), HasSubstr("line 1"))
        << row;
  EXPECT_THAT(get_parse_error("O.5\n2\n3\n", Layout::numbers), HasSubstr("line 1"));
}

TEST(MatrixText, ThrowsOnAmbiguousInput) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"0,1,2\n1,-1,1\n-1,1,1\n", "header=False"},
      {"1,2,3\n0.5,0.1,0.2\n", "header=False"},
      {"0,0.5,0.1\n1,0.2,0.3\n", "index=False"},
      {"id,a\n1,0.5\n2,0.2\n3,0.1\n", "index=False"},
      {"a,b\n10,0.5,0.1\n20,0.2,0.3\n", "line 1: \"a,b\" has one cell fewer"},
      {"a b\n2.4 5 1\n2.5 2 3\n2.6 7 1\n", "one cell fewer"},
      {"My matrix\n1 5 6\n2 7 8\n", "one cell fewer"},
      {"1 +i\n1 -i\n", "may be one complex value or two"},
      {"1 2j;\n3 4j;\n", "line 1: \"1 2j\""},
      {"5 2\n3 4\n\n5 6\n7 8\n", "line 4: gaps cut the rows into blocks of 2"},
      {"5,2,3\n4,,6\n", "line 2: value 2 of the row is missing"},
      {",2.5,3\n4,5,6\n", "line 1: value 1 of the row is missing"},
      {"5,2,3\n4,5\n", "line 2 has 2 values, but line 1 has 3"},
      {"O.5 2 3\n4 5 6\n", "line 1: \"O.5\""},
      {"%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n", "Matrix Market"},
      {"# name: S\n# type: sparse matrix\n# nnz: 2\n1 1 4\n2 1 5\n", "save it with -v7"},
      {"# name: A\n# type: matrix\n5 2\n# name: B\n# type: matrix\n3 4\n", "save it with -v7"},
  };
  for (const auto& [text, expected_message] : cases)
    EXPECT_THAT(get_parse_error(text, Layout::matrices), HasSubstr(expected_message)) << text;
}

/// Replaces, inserts or deletes a few bytes, and sometimes truncates.
std::string mutate(std::string bytes, std::mt19937& random) {
  constexpr std::string_view syntax_characters = "0159.,;:+-eij()[]'\"#% \t\r\n<>|fcL";
  for (auto changes = 1 + random() % 4; changes > 0 && !bytes.empty(); --changes) {
    const std::size_t at = random() % bytes.size();
    const char byte = random() % 4 == 0 ? static_cast<char>(random())
                                        : syntax_characters[random() % syntax_characters.size()];
    const auto kind = random() % 16;
    if (kind == 0) bytes.resize(at);
    if (kind > 0) bytes.replace(at, kind < 12 ? 1 : 0, kind < 4 ? 0 : 1, byte);
  }
  return bytes;
}

void expect_consistent(const Array& array) {
  Index count = get_dimensions(array.field);
  for (const Index extent : array.shape) count *= extent;
  EXPECT_EQ(std::ssize(array.values), count);
  EXPECT_TRUE(std::ranges::all_of(array.values, [](double value) { return std::isfinite(value); }));
}

TEST(MatrixText, FuzzedInputParsesOrThrows) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 6000; ++round) {
    const std::string text = mutate(matrix_spellings[round % matrix_spellings.size()], random);
    try {
      expect_consistent(parse_numbers(text, round % 4 == 0 ? Layout::numbers : Layout::matrices));
      ++accepted;
    } catch (const InvalidInput& error) {
      EXPECT_THAT(error.what(), testing::AnyOf(HasSubstr("line "), testing::StartsWith("it "))) << text;
    }
  }
  EXPECT_GT(accepted, 300);
}

TEST_F(NumberFile, FuzzedNpyParsesOrThrows) {
  const std::string header = "{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3), }\n";
  const std::string valid_file = std::format("\x93NUMPY\1{0}{1}{0}{2}\1{0}\4{0}\2{0}\5{0}\3{0}\6{0}", '\0',
                                             static_cast<char>(header.size()), header);
  const auto read_bytes = [&](const std::string& bytes) {
    std::filesystem::remove(directory / "H.npy");  // a file system may sync a file that is overwritten
    return read_input("", write_file("H.npy", bytes), Layout::matrices, 1000);
  };
  EXPECT_THAT(read_bytes(valid_file).values, ElementsAre(1, 2, 3, 4, 5, 6));
  for (std::size_t length = 0; length < valid_file.size(); ++length) {
    EXPECT_THROW(read_bytes(valid_file.substr(0, length)), InvalidInput) << length;
  }
  std::mt19937 random(2);
  int accepted = 0;
  for (int round = 0; round < 1500; ++round) {
    try {
      expect_consistent(read_bytes(mutate(valid_file, random)));
      ++accepted;
    } catch (const InvalidInput& error) {
      EXPECT_THAT(error.what(), HasSubstr("H.npy"));
    }
  }
  EXPECT_GT(accepted, 30);
}

TEST_F(NumberFile, IsRelativeToJobFileAndStoredInJob) {
  write_file("a.txt", "2 1");
  write_file("b.txt", "4 1");
  const Job job = read(basic_job, {"matrix=haar", "singular_values=[a.txt,b.txt]"});
  EXPECT_THAT(job.get_point(1).get_array("singular_values")->values, ElementsAre(4, 1));
  EXPECT_THAT(get_error_message(basic_job, {"matrix=haar", "singular_values=c.txt"}),
              HasSubstr("c.txt: No such file"));
}

}  // namespace
}  // namespace haarvest
