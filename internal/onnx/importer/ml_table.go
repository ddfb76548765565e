package importer

// newestMLOpset is the last version of ai.onnx.ml whose meaning is known.
const newestMLOpset = 5

func init() {
	register("ai.onnx.ml", []operator{
		{"ArrayFeatureExtractor", 1, newestMLOpset, single(arrayFeatureExtractor)},
		{"Binarizer", 1, newestMLOpset, single(binarizer)},
		{"CategoryMapper", 1, newestMLOpset, categoryMapper},
		{"FeatureVectorizer", 1, newestMLOpset, single(featureVectorizer)},
		{"Imputer", 1, newestMLOpset, single(imputer)},
		{"LabelEncoder", 1, newestMLOpset, labelEncoder},
		{"LinearClassifier", 1, newestMLOpset, linearClassifier},
		{"LinearRegressor", 1, newestMLOpset, single(linearRegressor)},
		{"Normalizer", 1, newestMLOpset, single(normalizer)},
		{"OneHotEncoder", 1, newestMLOpset, single(oneHotEncoder)},
		{"SVMClassifier", 1, newestMLOpset, svmClassifier},
		{"SVMRegressor", 1, newestMLOpset, single(svmRegressor)},
		{"Scaler", 1, newestMLOpset, single(scaler)},
		{"TreeEnsemble", 5, newestMLOpset, single(treeEnsemble)},
		{"TreeEnsembleClassifier", 1, 4, treeEnsembleClassifier},
		{"TreeEnsembleRegressor", 1, 4, single(treeEnsembleRegressor)},
		{"ZipMap", 1, newestMLOpset, single(zipMap)},
	})
}
